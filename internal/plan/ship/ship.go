// Package ship turns the parts of a plan into bytes and back, so that other nodes can run them.
//
// It follows exported fields by reflection, and keeps nil apart from empty, and pointers shared. So a new field of a node
// needs nothing here. Functions are sent as what they were bound from, and tables by their IDs. Both ends are of one
// version, since the transport sees to that.
package ship

import (
	"fmt"
	"math"
	"reflect"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// Tables finds the table that a plan reads: a stored one, or its view that has a signature other than 0.
type Tables func(id catalog.ID, signature uint64) (*catalog.Table, error)

// refusal unwinds an encoder or a decoder.
type refusal struct{ error }

func check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case refusal:
		*err = cause.error
	default:
		panic(cause)
	}
}

// Encode returns the bytes of a value, which may hold nodes and expressions.
func Encode[T any](value *T) (_ []byte, err error) {
	defer catch(&err)
	e := encoder{numbers: map[any]int{}}
	put(&e, *value)
	return e.Writer, nil
}

// Decode is the inverse of Encode. tables may be nil if the value has no scan.
func Decode[T any](encoded []byte, tables Tables) (_ *T, err error) {
	defer catch(&err)
	d := decoder{Reader: wire.NewReader(encoded), tables: tables}
	value := get[T](&d)
	check(d.Err())
	return &value, nil
}

// A pointer is written as nothing, as fresh and then what it points to, or as firstKnown plus the number of an earlier one.
const (
	nothing = iota
	fresh
	firstKnown
)

var bytesType = reflect.TypeFor[[]byte]()

type encoder struct {
	wire.Writer
	numbers map[any]int
}

func put[T any](e *encoder, value T) { e.value(reflect.ValueOf(&value).Elem()) }

func (e *encoder) value(v reflect.Value) {
	switch {
	case v.CanInt():
		e.Int(v.Int())
	case v.CanUint():
		e.Uint(v.Uint())
	case v.CanFloat():
		e.Uint(math.Float64bits(v.Float()))
	case v.Kind() == reflect.Bool:
		e.Bool(v.Bool())
	case v.Kind() == reflect.String:
		e.Bytes([]byte(v.String()))
	case v.Type() == bytesType:
		e.Bytes(v.Bytes())
	case v.Kind() == reflect.Struct:
		if !e.specialValue(v) {
			e.fields(v)
		}
	case v.IsNil():
		e.Count(nothing)
	default:
		e.reference(v)
	}
}

func (e *encoder) fields(v reflect.Value) {
	for i := range v.NumField() {
		if !v.Field(i).CanInterface() {
			check(fmt.Errorf("internal error: a %s cannot be sent to another node", v.Type()))
		}
		e.value(v.Field(i))
	}
}

// reference writes a slice, a map, an interface or a pointer that is not nil.
func (e *encoder) reference(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		e.Count(1 + v.Len())
		for i := range v.Len() {
			e.value(v.Index(i))
		}
	case reflect.Map:
		e.Count(1 + v.Len())
		for key, value := range v.Seq2() {
			e.value(key)
			e.value(value)
		}
	case reflect.Interface:
		e.Count(1 + numberOfType(v.Elem().Type()))
		e.value(v.Elem())
	default:
		pointer := v.Interface()
		if number, known := e.numbers[pointer]; known {
			e.Count(firstKnown + number)
			return
		}
		e.Count(fresh)
		if e.numbers[pointer] = len(e.numbers); !e.specialPointer(pointer) {
			e.value(v.Elem())
		}
	}
}

type decoder struct {
	*wire.Reader
	tables   Tables
	pointers []reflect.Value
}

func get[T any](d *decoder) (value T) {
	d.value(reflect.ValueOf(&value).Elem())
	check(d.Err())
	return value
}

func (d *decoder) value(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(d.Int())
	case v.CanUint():
		v.SetUint(d.Uint())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.Uint()))
	case v.Kind() == reflect.Bool:
		v.SetBool(d.Bool())
	case v.Kind() == reflect.String:
		v.SetString(string(d.Bytes()))
	case v.Type() == bytesType:
		v.SetBytes(d.Bytes())
	case v.Kind() == reflect.Struct:
		if !d.specialValue(v.Addr().Interface()) {
			for i := range v.NumField() {
				d.value(v.Field(i))
			}
		}
	default:
		if lead := d.Count(math.MaxInt32); lead != nothing {
			d.reference(v, lead)
		}
	}
}

func (d *decoder) reference(v reflect.Value, lead int) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, lead-1, lead-1))
		for i := range v.Len() {
			d.value(v.Index(i))
		}
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range lead - 1 {
			v.SetMapIndex(d.newValue(t.Key()), d.newValue(t.Elem()))
		}
	case t.Kind() == reflect.Interface:
		v.Set(d.newValue(concreteTypes[lead-1]))
	case lead >= firstKnown:
		v.Set(d.pointers[lead-firstKnown])
	default: // a plan has no cycles, so nothing asks for the pointer before it is complete
		number := len(d.pointers)
		d.pointers = append(d.pointers, reflect.Value{})
		if !d.specialPointer(v.Addr().Interface()) {
			v.Set(d.newValue(t.Elem()).Addr())
		}
		d.pointers[number] = reflect.ValueOf(v.Interface())
	}
}

func (d *decoder) newValue(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	d.value(v)
	return v
}

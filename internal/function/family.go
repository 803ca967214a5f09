package function

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// What a family of functions in a package below this one is made of. Each is described where it is declared.
type (
	// Definition declares a function.
	Definition = definition
	// Binder settles the types and the kernel of a call.
	Binder = binder
	// Binding is a Bound in the making.
	Binding = binding
	// Trait is something that a function tells the planner about itself.
	Trait = trait
	// Kernel computes a batch.
	Kernel = kernel
	// Frame is one application of a Kernel.
	Frame = frame
)

// The traits.
const (
	MakesNulls = makesNulls
	CanFail    = canFail
	SeesNulls  = seesNulls
)

// ErrArguments is a Binder's way to refuse the number or the types of its arguments.
var ErrArguments = errArguments

// AddFamily declares the functions of a package, which calls it as it is initialized.
func AddFamily(title string, definitions []Definition) {
	families = append(families, family{title, definitions})
	catalogue = append(catalogue, definitions...)
	for _, d := range definitions {
		for _, name := range d.Names {
			binders[name] = d.bind
		}
	}
}

// Define declares a function whose names are separated by spaces.
func Define(names, signature, summary, example, gives string, bind Binder) Definition {
	return define(names, signature, summary, example, gives, bind)
}

// Env returns what the statement fixes.
func (b *binding) Env() Env { return b.env }

// Args returns what is known of the arguments.
func (b *binding) Args() []Arg { return b.args }

// Gives completes the binding. Each goroutine that runs the function makes a kernel of its own.
func (b *binding) Gives(result types.Type, traits Trait, newKernel func() Kernel) error {
	b.has(traits)
	b.Result, b.newKernel = result, newKernel
	return nil
}

// ToInt adapts a function of the current row that gives an Integral value of at most 64 bits.
func ToInt(compute func(f *Frame) int64) Kernel { return toInt(compute) }

// ToBool adapts a test of the current row.
func ToBool(test func(f *Frame) bool) Kernel { return toBool(test) }

// ToBytes adapts a function that appends the current row's result to dst, within the limit on computed strings.
func ToBytes(appendResult func(dst []byte, f *Frame) []byte) Kernel {
	return toLongerText(appendResult)
}

// ToSlice adapts a function whose result is a part of one of its arguments.
func ToSlice(slice func(f *Frame) []byte) Kernel { return toSlice(slice) }

// Unchanged is the Kernel that returns its argument.
func Unchanged(f *Frame) { unchanged(f) }

// Args returns the arguments.
func (f *frame) Args() []*vector.Vector { return f.args }

// Serial changes with each application of the frame.
func (f *frame) Serial() uint64 { return f.serial }

// Wanted counts the rows that an adapter visits.
func (f *frame) Wanted() int { return len(f.wantedList) }

// Row returns the current row.
func (f *frame) Row() int { return f.row }

// Text returns an argument of the class Bytes at the current row.
func (f *frame) Text(arg int) []byte { return f.text(arg) }

// Int returns an Integral argument of at most 64 bits at the current row.
func (f *frame) Int(arg int) int64 { return f.int(arg) }

// IsNull reports whether an argument is NULL at the current row.
func (f *frame) IsNull(arg int) bool { return f.isNull(arg) }

// Null makes the current row's result NULL.
func (f *frame) Null() { f.null() }

// Fail fails the call at the current row, if err is not nil.
func (f *frame) Fail(err error) { f.fail(err) }

// Package sqlerr gives errors the MySQL numbers on which clients branch.
package sqlerr

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Code is a MySQL error number.
type Code uint16

// The numbers that Tidemark reports. Any other error is General.
const (
	DatabaseExists      Code = 1007
	DiskFull            Code = 1021
	OutOfMemory         Code = 1037
	DatabaseDenied      Code = 1044
	AccessDenied        Code = 1045
	NoDatabase          Code = 1046
	NullNotAllowed      Code = 1048
	UnknownDatabase     Code = 1049
	TableExists         Code = 1050
	BadTable            Code = 1051
	AmbiguousColumn     Code = 1052
	UnknownColumn       Code = 1054
	UngroupedColumn     Code = 1055
	DuplicateColumn     Code = 1060
	DuplicateIndex      Code = 1061
	DuplicateKey        Code = 1062
	Syntax              Code = 1064
	DuplicateAlias      Code = 1066
	UnknownIndex        Code = 1091
	UnknownConnection   Code = 1094
	NoTablesUsed        Code = 1096
	TooBigSelect        Code = 1104
	General             Code = 1105
	InvalidAggregate    Code = 1111
	TooManyColumns      Code = 1117
	ValueCount          Code = 1136
	MixedAggregates     Code = 1140
	NoSuchGrant         Code = 1141
	TableDenied         Code = 1142
	UnknownTable        Code = 1146
	NoLocalFiles        Code = 1148
	NotInTransaction    Code = 1179
	UnknownVariable     Code = 1193
	WrongArguments      Code = 1210
	Conflict            Code = 1213
	UnionWidth          Code = 1222
	PrivilegeDenied     Code = 1227
	BadVariableValue    Code = 1231
	Unsupported         Code = 1235
	ReadOnlyVariable    Code = 1238
	OperandColumns      Code = 1241
	SubqueryRows        Code = 1242
	UnknownFunction     Code = 1305
	Interrupted         Code = 1317
	WrongObject         Code = 1347
	ColumnListWidth     Code = 1353
	BadValue            Code = 1366
	TooManyParameters   Code = 1390
	AccountExistence    Code = 1396
	Overflow            Code = 1690
	UnknownPartition    Code = 1735
	ReadOnlyTransaction Code = 1792
	Timeout             Code = 3024
	OrderNotSelected    Code = 3065
	InsecureTransport   Code = 3159
	InvalidWindow       Code = 3593
	RecursionTooDeep    Code = 3636
)

// Error is an error with a MySQL number.
type Error struct {
	Code Code
	err  error
}

// New formats an error as fmt.Errorf does and gives it a number.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// CodeOf returns the outermost number in err's chain, or General.
func CodeOf(err error) Code {
	if numbered, ok := errors.AsType[*Error](err); ok {
		return numbered.Code
	}
	return General
}

// Recover turns a panic into *err when it is deferred, so that a bug fails one statement and not
// the process.
func Recover(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	if numbered, ok := cause.(*Error); ok {
		*err = numbered
		return
	}
	slog.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
	*err = New(General, "internal error: %v", cause)
}

// Command clickhouse is the worker process that embeds ClickHouse, as libchdb.
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

static void (*set_signal_handlers)(int);
static void **(*open_connection)(int, char **);
static void *(*run_query)(void *, const char *, const char *);
static char *(*result_error)(void *);
static char *(*result_buffer)(void *);
static size_t (*result_length)(void *);
static void (*destroy_result)(void *);
static void *connection;

// start returns NULL, or the reason it failed.
static const char *start(const char *library, char *path_option) {
	void *lib = dlopen(library, RTLD_NOW);
	if (!lib
		|| !(set_signal_handlers = dlsym(lib, "chdb_set_signal_handlers_enabled"))
		|| !(open_connection = dlsym(lib, "chdb_connect"))
		|| !(run_query = dlsym(lib, "chdb_query"))
		|| !(result_error = dlsym(lib, "chdb_result_error"))
		|| !(result_buffer = dlsym(lib, "chdb_result_buffer"))
		|| !(result_length = dlsym(lib, "chdb_result_length"))
		|| !(destroy_result = dlsym(lib, "chdb_destroy_query_result")))
		return dlerror();

	// The library's handlers would displace the Go runtime's.
	set_signal_handlers(0);
	char *argv[] = {"clickhouse", path_option};
	void **handle = open_connection(2, argv);
	if (!handle || !*handle)
		return "chdb_connect failed";
	connection = *handle;
	return NULL;
}

typedef struct {
	void *result;
	char *error, *text;
	size_t length;
} outcome;

static outcome query(const char *sql) {
	void *result = run_query(connection, sql, "TabSeparatedRaw");
	return (outcome){result, result_error(result), result_buffer(result), result_length(result)};
}

static void release(outcome o) { destroy_result(o.result); }
*/
import "C"

import (
	"errors"
	"log"
	"os"
	"strings"
	"unsafe"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/worker"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: clickhouse LIBCHDB DATA_FOLDER")
	}
	if failure := C.start(C.CString(os.Args[1]), C.CString("--path="+os.Args[2])); failure != nil {
		log.Fatal(C.GoString(failure))
	}
	if err := worker.Serve(func(request answer.Request) (answer.Rows, error) { return query(request.SQL) }); err != nil {
		log.Fatal(err)
	}
}

func query(sql string) (answer.Rows, error) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	outcome := C.query(text)
	defer C.release(outcome)
	if outcome.error != nil {
		return nil, errors.New(C.GoString(outcome.error))
	}
	var rows answer.Rows
	for line := range strings.Lines(C.GoStringN(outcome.text, C.int(outcome.length))) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows, nil
}

package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
	"tidemark/internal/types"
)

// systemVariable is the rule for one variable.
type systemVariable struct {
	initial  typedValue
	nullable bool
	// assign checks a value that is not NULL, gives it its effect and returns it as it will read
	// back. It is nil for a read-only variable.
	assign func(s *settings, given typedValue) (typedValue, error)
}

const (
	characterSet = system.CharacterSet
	collation    = system.Collation
	secondsInDay = 24 * 60 * 60
)

var variableAliases = map[string]string{"tx_isolation": "transaction_isolation", "tx_read_only": "transaction_read_only"}

var systemVariables = map[string]systemVariable{
	// These change what statements do.
	"autocommit":                 flagVariable(true, func(s *settings, on bool) { s.autocommit = on }),
	"enable_strict_cast":         flagVariable(false, func(s *settings, on bool) { s.strictCast = on }),
	"require_sequence_in_insert": flagVariable(true, func(s *settings, on bool) { s.insert.RequireSequence = on }),
	"show_hidden_columns":        flagVariable(false, func(s *settings, on bool) { s.showHidden = on }),
	"transaction_read_only":      flagVariable(false, func(s *settings, on bool) { s.readOnly = on }),
	"sql_select_limit":           numberVariable(math.MaxInt64, func(s *settings, n int64) { s.selectLimit = n }),
	"max_join_size":              numberVariable(500_000_000_000, func(s *settings, n int64) { s.maxJoinSize = n }),
	"query_timeout":              numberVariable(0, func(s *settings, n int64) { s.queryTimeout = seconds(n) }),
	"cte_max_recursion_depth":    numberVariable(1000, func(s *settings, n int64) { s.maxRecursion = n }),
	"sql_mode":                   textVariable("ONLY_FULL_GROUP_BY", setSQLMode),
	"time_zone":                  textVariable("UTC", setTimeZone),
	"wait_timeout":               numberVariable(secondsInDay, func(s *settings, n int64) { s.timeouts.Idle = seconds(n) }),
	"net_read_timeout":           numberVariable(600, func(s *settings, n int64) { s.timeouts.Read = seconds(n) }),
	"net_write_timeout":          numberVariable(600, func(s *settings, n int64) { s.timeouts.Write = seconds(n) }),
	"interactive_timeout":        numberVariable(secondsInDay, nil), // an interactive client's first wait_timeout
	"long_query_time":            {initial: typedValue{types.Of(types.Double), types.Value{Float: 1}}, assign: setSlowTime},

	"enable_unique_key_partial_update": flagVariable(false, func(s *settings, on bool) { s.insert.Partial = on }),
	"partial_update_new_key_behavior":  textVariable("APPEND", setNewKeyBehavior),

	// These change how queries run, and never their results.
	"enable_optimizer":                 flagVariable(true, func(s *settings, on bool) { s.tuning.Off = !on }),
	"enable_materialized_view_rewrite": flagVariable(true, func(s *settings, on bool) { s.tuning.NoViews = !on }),
	"enable_inverted_index_query":      flagVariable(true, func(s *settings, on bool) { s.tuning.NoIndexes = !on }),
	"disable_join_reorder":             flagVariable(false, func(s *settings, on bool) { s.tuning.WrittenJoinOrder = on }),
	"enable_runtime_filter_prune":      flagVariable(true, func(s *settings, on bool) { s.tuning.AllRuntimeFilters = !on }),
	"runtime_filter_mode":              textVariable("GLOBAL", setRuntimeFilterMode),
	"runtime_filter_type":              {initial: numberOf(12), assign: setRuntimeFilterType},
	"disable_colocate_plan":            flagVariable(false, func(s *settings, on bool) { s.tuning.NoColocate = on }),
	"preferred_join_strategy":          textVariable("AUTO", setJoinStrategy),
	"min_rows_to_distribute":           numberVariable(1_000_000, func(s *settings, n int64) { s.leastSpreadRows = n }),
	"broadcast_row_count_limit":        numberVariable(30_000_000, func(s *settings, n int64) { s.tuning.BroadcastRows = min(n, math.MaxInt64-1) + 1 }),

	// A join picks the size of a runtime filter from its keys, and a scan starts only once its
	// filters are there. So these read back, and change nothing.
	"runtime_filter_wait_time_ms":   numberVariable(1000, nil),
	"runtime_filter_max_in_num":     numberVariable(1024, nil),
	"runtime_bloom_filter_min_size": numberVariable(1<<10, nil),
	"runtime_bloom_filter_max_size": numberVariable(64<<20, nil),

	// These take only values that describe what the server does anyway.
	"auto_increment_increment": confined(numberVariable(1, nil)),
	"auto_increment_offset":    confined(numberVariable(1, nil)),
	"sql_quote_show_create":    confined(flagVariable(true, nil)),
	"sql_auto_is_null":         confined(flagVariable(false, nil)),
	"sql_safe_updates":         confined(flagVariable(false, nil)),
	"transaction_isolation":    textVariable("REPEATABLE-READ", checkIsolation),
	"character_set_client":     textVariable(characterSet, checkCharacterSet),
	"character_set_connection": textVariable(characterSet, checkCharacterSet),
	"character_set_database":   textVariable(characterSet, checkCharacterSet),
	"character_set_results":    orNull(textVariable(characterSet, checkCharacterSet)),
	"character_set_server":     textVariable(characterSet, checkCharacterSet),

	// Clients set these as they connect. They read back, and change nothing.
	"collation_connection": textVariable(collation, checkCollation),
	"collation_database":   textVariable(collation, checkCollation),
	"collation_server":     textVariable(collation, checkCollation),
	"group_commit":         textVariable(GroupCommitModes[0], checkGroupCommit),
	"enable_insert_strict": flagVariable(true, nil),
	"foreign_key_checks":   flagVariable(true, nil),
	"unique_checks":        flagVariable(true, nil),
	"sql_notes":            flagVariable(true, nil),

	// No result depends on these, and Doris's scripts set them.
	"enable_profile": flagVariable(false, nil),
	"exec_mem_limit": numberVariable(2<<30, nil),

	"character_set_system":   {initial: textOf(characterSet)},
	"default_storage_engine": {initial: textOf(system.EngineName)},
	"read_only":              {initial: flagOf(false)},
	"init_connect":           {initial: textOf("")},
	"language":               {initial: textOf("english")},
	"license":                {initial: textOf("")},
	"local_infile":           {initial: flagOf(true)},
	"lower_case_table_names": {initial: numberOf(0)},
	"max_allowed_packet":     {initial: numberOf(MaxPacket)},
	"net_buffer_length":      {initial: numberOf(16 << 10)},
	"performance_schema":     {initial: flagOf(false)},
	"query_cache_size":       {initial: numberOf(0)},
	"query_cache_type":       {initial: textOf("OFF")},
	"system_time_zone":       {initial: textOf("UTC")},
	"version":                {initial: textOf(Version)},
	"version_comment":        {initial: textOf(system.Release)},
}

func textOf(text string) typedValue {
	return typedValue{types.Of(types.Varchar), types.Value{Bytes: text}}
}

func numberOf(n int64) typedValue { return typedValue{types.Of(types.BigInt), types.IntValue(n)} }

func flagOf(on bool) typedValue { return typedValue{types.Of(types.Boolean), types.BoolValue(on)} }

var flagWords = map[string]bool{"1": true, "on": true, "true": true, "0": false, "off": false, "false": false}

// flagVariable declares a variable that is on or off. Its effect may be nil.
func flagVariable(initial bool, effect func(*settings, bool)) systemVariable {
	return systemVariable{initial: flagOf(initial), assign: func(s *settings, given typedValue) (typedValue, error) {
		on, known := flagWords[strings.ToLower(given.text())]
		if !known {
			return given, errors.New("expected true or false")
		}
		if effect != nil {
			effect(s, on)
		}
		return flagOf(on), nil
	}}
}

// numberVariable declares a variable that counts. Its effect may be nil.
func numberVariable(initial int64, effect func(*settings, int64)) systemVariable {
	return systemVariable{initial: numberOf(initial), assign: func(s *settings, given typedValue) (typedValue, error) {
		unsigned, err := strconv.ParseUint(given.text(), 10, 64)
		if err != nil {
			return given, errors.New("expected a whole number that is not negative")
		}
		n := int64(min(unsigned, math.MaxInt64))
		if effect != nil {
			effect(s, n)
		}
		return numberOf(n), nil
	}}
}

func textVariable(initial string, assign func(*settings, string) (string, error)) systemVariable {
	return systemVariable{initial: textOf(initial), assign: func(s *settings, given typedValue) (typedValue, error) {
		text, err := assign(s, given.text())
		return textOf(text), err
	}}
}

// confined lets a variable be set to its initial value only.
func confined(variable systemVariable) systemVariable {
	return systemVariable{initial: variable.initial, assign: func(s *settings, given typedValue) (typedValue, error) {
		shown, err := variable.assign(s, given)
		if err == nil && shown != variable.initial {
			err = sqlerr.New(sqlerr.Unsupported, "only %s is supported", variable.initial.text())
		}
		return shown, err
	}}
}

func orNull(variable systemVariable) systemVariable {
	variable.nullable = true
	return variable
}

func seconds(n int64) time.Duration { return time.Duration(min(n, math.MaxInt32)) * time.Second }

func setSlowTime(s *settings, given typedValue) (typedValue, error) {
	limit, err := strconv.ParseFloat(given.text(), 64)
	if err != nil || !(limit >= 0 && limit <= math.MaxInt32) {
		return given, errors.New("expected a number of seconds that is not negative")
	}
	s.slowTime = time.Duration(limit * float64(time.Second))
	return typedValue{types.Of(types.Double), types.Value{Float: limit}}, nil
}

func setNewKeyBehavior(s *settings, behavior string) (string, error) {
	if behavior = strings.ToUpper(behavior); behavior != "APPEND" && behavior != "ERROR" {
		return behavior, errors.New("expected APPEND or ERROR")
	}
	s.insert.RefuseNewKeys = behavior == "ERROR"
	return behavior, nil
}

func setRuntimeFilterMode(s *settings, mode string) (string, error) {
	mode = strings.ToUpper(mode)
	if !slices.Contains([]string{"OFF", "LOCAL", "GLOBAL"}, mode) {
		return mode, errors.New("expected OFF, LOCAL or GLOBAL")
	}
	s.tuning.NoRuntimeFilters = mode == "OFF"
	return mode, nil
}

func setJoinStrategy(s *settings, name string) (string, error) {
	name = strings.ToUpper(name)
	switch strategy := plan.Strategy(name); strategy {
	case "AUTO":
		s.tuning.Preferred = ""
	case plan.Colocate, plan.BucketShuffle, plan.Broadcasting, plan.Partitioned:
		s.tuning.Preferred = strategy
	default:
		return name, errors.New("expected AUTO, COLOCATE, BUCKET_SHUFFLE, BROADCAST or PARTITIONED")
	}
	return name, nil
}

// filterTypes holds the forms that each bit of runtime_filter_type allows.
var filterTypes = [...]plan.FilterForms{plan.SetForm, plan.BloomForm, plan.MinMaxForm, plan.SetForm | plan.BloomForm}

func setRuntimeFilterType(s *settings, given typedValue) (typedValue, error) {
	bits, err := strconv.ParseUint(given.text(), 10, len(filterTypes))
	if err != nil {
		return given, errors.New("expected a sum of 1 (IN), 2 (BLOOM), 4 (MIN_MAX) and 8 (IN_OR_BLOOM)")
	}
	s.tuning.BarredFilterForms = plan.AllForms
	for bit, forms := range filterTypes {
		if bits&(1<<bit) != 0 {
			s.tuning.BarredFilterForms &^= forms
		}
	}
	return numberOf(int64(bits)), nil
}

func setTimeZone(s *settings, name string) (_ string, err error) {
	if name == "UTC" || strings.EqualFold(name, "SYSTEM") {
		s.zone = time.UTC
		return "UTC", nil
	}
	s.zone, err = types.LoadZone(name)
	return name, err
}

// checkIsolation takes the levels that one snapshot for each statement satisfies.
func checkIsolation(_ *settings, level string) (string, error) {
	level = strings.ToUpper(level)
	if !slices.Contains([]string{"REPEATABLE-READ", "READ-COMMITTED", "READ-UNCOMMITTED"}, level) {
		return level, sqlerr.New(sqlerr.Unsupported, "only REPEATABLE-READ and weaker levels are supported")
	}
	return level, nil
}

func checkCharacterSet(_ *settings, name string) (string, error) {
	name = strings.ToLower(name)
	if !slices.Contains([]string{characterSet, "utf8", "utf8mb3", "binary"}, name) {
		return name, sqlerr.New(sqlerr.Unsupported, "text is always UTF-8, so only utf8 and utf8mb4 are supported")
	}
	return name, nil
}

func checkCollation(s *settings, name string) (string, error) {
	itsCharacterSet, _, _ := strings.Cut(name, "_")
	_, err := checkCharacterSet(s, itsCharacterSet)
	return strings.ToLower(name), err
}

var (
	// inertModes are MySQL's, which drivers add to sql_mode unasked.
	inertModes = strings.Fields(`ALLOW_INVALID_DATES ERROR_FOR_DIVISION_BY_ZERO IGNORE_SPACE NO_AUTO_CREATE_USER
		NO_DIR_IN_CREATE NO_ENGINE_SUBSTITUTION NO_FIELD_OPTIONS NO_KEY_OPTIONS
		NO_TABLE_OPTIONS NO_UNSIGNED_SUBTRACTION NO_ZERO_DATE NO_ZERO_IN_DATE PAD_CHAR_TO_FULL_LENGTH
		REAL_AS_FLOAT STRICT_ALL_TABLES STRICT_TRANS_TABLES TIME_TRUNCATE_FRACTIONAL TRADITIONAL`)
	// grammarModes would give statements another meaning, so ignoring them would give wrong results.
	grammarModes = []string{"ANSI", "ANSI_QUOTES", "HIGH_NOT_PRECEDENCE"}
)

func setSQLMode(s *settings, list string) (string, error) {
	s.mode, s.looseGroupBy, s.zeroIsID = sql.Mode{Catalog: s.mode.Catalog}, true, false
	var names []string
	for name := range strings.SplitSeq(strings.ToUpper(list), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "" || slices.Contains(names, name):
			continue
		case name == "ONLY_FULL_GROUP_BY":
			s.looseGroupBy = false
		case name == "NO_AUTO_VALUE_ON_ZERO":
			s.zeroIsID = true
		case name == "PIPES_AS_CONCAT":
			s.mode.PipesAsConcat = true
		case name == "NO_BACKSLASH_ESCAPES":
			s.mode.NoBackslashEscapes = true
		case slices.Contains(grammarModes, name):
			return "", sqlerr.New(sqlerr.Unsupported, "the mode %s is not supported", name)
		case !slices.Contains(inertModes, name):
			return "", fmt.Errorf("unknown mode %s", types.Quote(name))
		}
		names = append(names, name)
	}
	return strings.Join(names, ","), nil
}

package direct

import "strings"

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// shellWords are bash's builtins and keywords.
var shellWords = set(`
	. : [ alias bg bind break builtin caller cd command compgen complete compopt
	continue declare dirs disown echo enable eval exec exit export false fc fg
	getopts hash help history jobs kill let local logout mapfile popd printf pushd
	pwd read readarray readonly return set shift shopt source suspend test times
	trap true type typeset ulimit umask unalias unset wait
	! [[ ]] { } case coproc do done elif else esac fi for function if in select
	then time until while`)

// modeVariables change how bash runs every line when it inherits them.
var modeVariables = set(`
	BASH_ENV BASHOPTS SHELLOPTS BASH_COMPAT BASH_XTRACEFD EXECIGNORE
	POSIXLY_CORRECT POSIX_PEDANTIC`)

// shellVariables are those that bash sets, unsets or acts upon, apart from the
// ones that begin with BASH, COMP_ or HIST.
var shellVariables = set(`
	_ COLUMNS COMPREPLY COPROC DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME
	FUNCNEST GLOBIGNORE GLOBSORT GROUPS HOSTNAME HOSTTYPE IFS IGNOREEOF LINENO LINES
	MACHTYPE MAILCHECK OLDPWD OPTARG OPTERR OPTIND OSTYPE PIPESTATUS PPID PS0 PS1
	PS2 PS3 PS4 PWD RANDOM SECONDS SHLVL SRANDOM TMOUT UID ignoreeof`)

// defaultedVariables get a value from bash if they have none.
var defaultedVariables = set(`PATH SHELL TERM`)

func isSpecial(name string) bool {
	return shellVariables[name] || modeVariables[name] || name == "SALVO_ORIGIN" ||
		strings.HasPrefix(name, "BASH") || strings.HasPrefix(name, "COMP_") || strings.HasPrefix(name, "HIST")
}

func isName(s string) bool {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && c != '_' && (i == 0 || !isDigit(c)) {
			return false
		}
	}
	return s != ""
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

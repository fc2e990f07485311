// Bench measures the library against its peers, and prints each ratio beside its
// target as Markdown. Progress goes to standard error.
//
//	go run .                                        # every row, in every condition
//	go run . -conditions base -run Flood -v         # some rows, with every side's figure
//	go run . -conditions base -run Sort -rounds 200 -cpuprofile cpu.prof
//	go run . -conditions base,procs1,busy -doc ../docs/performance.md -svg ../docs/ratios.svg
//
// A row is one load, run by several sides: ours and its peers. Every side runs
// the same function bodies, and a sample counts only if each of them ran. Two
// short heats find the peers that could be the best. Those and our side then take
// turns for some rounds. All that is repeated in several fresh processes. A row's
// ratio is the best peer's median over ours, so more than 1 is a win, and beside it
// is the worst that any one process gave.
//
// It exits 1 if a side did not do its work, and 2 on a bad flag. A missed target
// is a result, not a failure.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

// options are the command's flags.
type options struct {
	rows                 []row
	conditions           []condition
	args                 []string // from which the rest came
	rounds, processes    int
	scale                float64
	verbose              bool
	cpuProfile, svg, doc string
}

func main() {
	serveAsBusyChild()
	serveAsMeasuringChild()
	progress := log.New(os.Stderr, "", 0)
	opts, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	if err := run(opts, os.Stdout, progress); err != nil {
		progress.Fatal("bench: ", err)
	}
}

// parseFlags explains any error that it returns on stderr.
func parseFlags(args []string, stderr io.Writer) (options, error) {
	opts := options{args: args, rows: allRows(), conditions: allConditions}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("run", "measure only the rows whose names match `regexp`", func(pattern string) (err error) {
		opts.rows, err = chooseRows(pattern)
		return err
	})
	flags.Func("conditions", "a comma-separated `list` from "+conditionNames()+"; or all (the default)", func(list string) (err error) {
		opts.conditions, err = chooseConditions(list)
		return err
	})
	flags.IntVar(&opts.rounds, "rounds", 7, "samples of each side; conditions other than base take half as many")
	flags.IntVar(&opts.processes, "processes", 5, "fresh processes to measure in; with 1, or with -cpuprofile, this one measures")
	flags.Float64Var(&opts.scale, "scale", 1, "multiply every size by this")
	flags.BoolVar(&opts.verbose, "v", false, "log every side's figure")
	flags.StringVar(&opts.cpuProfile, "cpuprofile", "", "run our side alone, and write its CPU profile to `file`")
	flags.StringVar(&opts.svg, "svg", "", "draw the headline ratios in `file`")
	flags.StringVar(&opts.doc, "doc", "", "put the headline rows between the lines "+beginMark+" and "+endMark+" of `file`")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	err := opts.validate(flags.Args())
	if err != nil {
		log.New(stderr, "", 0).Print(err)
	}
	return opts, err
}

// validate finds mistakes now that would otherwise show after minutes of measuring.
func (o options) validate(extra []string) error {
	switch {
	case len(extra) > 0:
		return fmt.Errorf("unexpected argument %q", extra[0])
	case o.rounds < 1:
		return fmt.Errorf("-rounds is %d, and must be at least 1", o.rounds)
	case o.processes < 1:
		return fmt.Errorf("-processes is %d, and must be at least 1", o.processes)
	case !(o.scale > 0 && o.scale <= 100):
		return fmt.Errorf("-scale is %v, and must be above 0 and at most 100", o.scale)
	case o.cpuProfile != "" && (o.svg != "" || o.doc != ""):
		return errors.New("-cpuprofile runs no peers, so it has no ratios for -svg or -doc")
	case o.svg+o.doc != "" && (o.conditions[0].id != base || !slices.ContainsFunc(o.rows, row.isHeadline)):
		return errors.New("each of -svg and -doc needs the base condition, and a headline row")
	case o.doc != "":
		_, _, err := splitDoc(o.doc)
		return err
	}
	return nil
}

func chooseRows(pattern string) ([]row, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return !re.MatchString(r.name) })
	if len(rows) == 0 {
		return nil, errors.New("no row matches")
	}
	return rows, nil
}

func (o options) harness(progress *log.Logger) harness {
	return harness{rounds: o.rounds, scale: o.scale, patience: time.Minute, profiling: o.cpuProfile != "", verbose: o.verbose, progress: progress}
}

func run(opts options, stdout io.Writer, progress *log.Logger) (err error) {
	if opts.cpuProfile != "" {
		file, createErr := os.Create(opts.cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var columns []column
	if opts.processes > 1 && opts.cpuProfile == "" {
		columns, err = measureInProcesses(opts, progress)
	} else {
		columns, err = opts.harness(progress).measureAll(opts.rows, opts.conditions)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, report(columns))
	if opts.doc != "" {
		err = errors.Join(err, updateDoc(opts.doc, summary(columns)))
	}
	if opts.svg != "" {
		err = errors.Join(err, writeText(opts.svg, chart(columns[0].results)))
	}
	return err
}

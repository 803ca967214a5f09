package system

import "runtime/debug"

// stampedVersion is set by the linker, in the archives of a release.
var stampedVersion string

// Release is the product's name and the version that it was built from.
var Release = "Tidemark " + version()

func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if build, known := debug.ReadBuildInfo(); known {
		for _, module := range append(build.Deps, &build.Main) { // the main one may be a program that embeds this
			if module.Path == "tidemark" && module.Replace == nil && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

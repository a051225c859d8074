"""Writes Halide's runtime and a parallel, vectorised pipeline as objects for the target in the first argument."""

import sys

import halide as hl

x, y, scale = hl.Var("x"), hl.Var("y"), hl.Param(hl.Float(32), "scale")
seen = hl.Func("seen")
seen.define_extern("visit", [], hl.Float(32), 2)
waves = hl.Func("waves")
waves[x, y] = hl.sin(x * scale) * hl.exp(y * 0.01) + seen[x, y]
waves.vectorize(x, 8).parallel(y)
seen.compute_at(waves, y)

target = hl.Target(sys.argv[1])
hl.compile_standalone_runtime("runtime.obj", target)
waves.compile_to_object("waves.obj", [scale], "waves", target.with_feature(hl.TargetFeature.NoRuntime))

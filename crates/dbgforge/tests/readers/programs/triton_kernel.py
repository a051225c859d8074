"""Compiles a kernel for NVIDIA's and AMD's GPUs, without either."""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def twice(value):
    return value + value


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + index, mask=index < count)
    tl.store(target + index, twice(values) + tl.sum(values), mask=index < count)


signature = {"source": "*fp32", "target": "*fp32", "count": "i32", "BLOCK": "constexpr"}
kernel = triton.compiler.ASTSource(double, signature, {"BLOCK": 128})
nvidia = triton.compile(kernel, target=GPUTarget("cuda", 80, 32)).asm
Path("k.ptx").write_text(nvidia["ptx"])
Path("k.cubin").write_bytes(nvidia["cubin"])
Path("k.hsaco").write_bytes(triton.compile(kernel, target=GPUTarget("hip", "gfx942", 64)).asm["hsaco"])

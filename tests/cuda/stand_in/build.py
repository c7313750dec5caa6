"""Compiles libraries under CUDA's names, against which onnxruntime-gpu starts with no GPU."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

SOURCES = {"libcudart.so.13": "runtime.c", "libcudnn.so.9": "cudnn.c", "libcuda.so.1": "driver.c"}


def wanted_by(provider):
    """The functions that the CUDA provider needs, by library."""
    functions = defaultdict(set)
    dynamic = subprocess.check_output(["readelf", "--dynamic", provider], text=True)
    functions.update({name: set() for name in re.findall(r"\[(libcu\S+)\]", dynamic)})
    undefined = subprocess.check_output(["nm", "-D", "--undefined-only", provider], text=True)
    for name, library in re.findall(r" (\w+)@(libcu\S+)", undefined):
        functions[library].add(name)
    functions["libcuda.so.1"] |= set(re.findall(r" (cu[A-Z]\w+)$", undefined, re.M))
    # cuDNN is opened on first use, so its functions stand only among the strings.
    looked_up = re.findall(rb"(?<=\0)cudnn[A-Z]\w+(?=\0)", provider.read_bytes())
    functions["libcudnn.so.9"] = set(map(bytes.decode, looked_up))
    return functions


def build(provider, headers, folder):
    """Whatever the sources do not define succeeds and does nothing, or gives a handle."""
    for library, names in wanted_by(provider).items():
        stubs = ["#include <stdlib.h>"]
        for name in sorted(names):
            gives_handle = re.match("(cublas|cublasLt|cudnn)Create", name)
            body = "(void **handle) { *handle = malloc(1); " if gives_handle else "() { "
            stubs.append(f"__attribute__((weak)) int {name}{body}return 0; }}")
        (folder / "stubs.c").write_text("\n".join(stubs))
        (folder / "versions").write_text(f"{library} {{ global: *; }};")
        sources = [Path(__file__).with_name(SOURCES[library])] if library in SOURCES else []
        flags = [
            "-shared",
            "-fPIC",
            f"-I{headers}",
            f"-Wl,-soname,{library},--version-script=versions",
        ]
        subprocess.run(["gcc", *flags, *sources, "stubs.c", "-o", library], cwd=folder, check=True)

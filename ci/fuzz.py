"""Fuzz the image decoders, the resize and the reading of Parquet with libFuzzer, ASan and UBSan.

Needs clang with its runtime libraries (Debian: clang and libclang-rt-dev), pyarrow, and
libjpeg-turbo, libdeflate, libwebp and xxHash from this Python's conda environment or from the
system. A failing input is saved in build/fuzz; pass it to its program there to run it again.
"""

from __future__ import annotations

import argparse
import io
import itertools
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from shell import BUILD, ROOT, JobError, run, step

LIBRARY = ROOT / "libfastio"
FOLDER = BUILD / "fuzz"


def compile_program(name: str, *arguments: str | Path) -> Path:
    clang = shutil.which("clang")
    if not clang:
        raise JobError("there is no clang: sudo apt-get install clang libclang-rt-dev")
    flags = [f"-I{LIBRARY / part}" for part in ("include", "private", "src", "tests")]
    prefix = Path(sys.prefix)
    if (prefix / "include" / "jpeglib.h").exists():
        flags += [f"-isystem{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    program = FOLDER / name
    source = LIBRARY / "fuzz" / f"{name}.c"
    run(
        [clang, "-std=c11", "-g", "-O1", *flags, source, *arguments, "-ljpeg", "-o", program],
        quiet=True,
    )
    return program


def compile_fuzzer(name: str, *arguments: str | Path) -> Path:
    sanitizers = "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"
    return compile_program(name, *sanitizers, LIBRARY / "src" / "error.c", *arguments)


def compile_image_fuzzer(name: str, *arguments: str | Path) -> Path:
    return compile_fuzzer(
        name,
        # Tracing each comparison in the pixel loops would take most of the time.
        "-fno-sanitize-coverage=trace-cmp",
        "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION",
        "-ffp-contract=off",
        *(LIBRARY / "src" / name for name in ("checksum.c", "memo.c")),
        *sorted(LIBRARY.glob("src/image/*.c")),
        *sorted(LIBRARY.glob("src/jpeg/*.c")),
        *sorted(LIBRARY.glob("src/recoded/*.c")),
        *arguments,
    )


def prepare_jpeg(corpus: Path) -> Path:
    run([compile_program("make_seeds"), corpus], quiet=True)
    return compile_image_fuzzer("fuzz_jpeg")


def prepare_recoded(corpus: Path) -> Path:
    for program in ("make_seeds", "make_recoded_seeds"):
        run([compile_program(program), corpus], quiet=True)
    return compile_image_fuzzer("fuzz_recoded")


def prepare_png_webp(corpus: Path) -> Path:
    run([sys.executable, ROOT / "tests" / "support" / "damaged_pictures.py", corpus], quiet=True)
    sources = [*LIBRARY.glob("src/png/*.c"), *LIBRARY.glob("src/webp/*.c")]
    return compile_image_fuzzer(
        "fuzz_png_webp",
        *("-DFASTIO_HAS_LIBDEFLATE", "-DFASTIO_HAS_LIBWEBP"),
        *sorted(path for path in sources if path.name != "absent.c"),
        *("-ldeflate", "-lwebp"),
    )


def parquet_seeds() -> Iterator[bytes]:
    """The pages and the footer of a small file in each layout that the C reads."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    short = [b"one", None, b"", b"one", bytes(range(99)), b"two" * 30]
    choices = ("none", "snappy"), ("1.0", "2.0"), (False, True), (False, True)
    for codec, version, dictionary, several_blocks in itertools.product(*choices):
        values = [*short, b"long" * 17_000, *short] if several_blocks else short
        pq.write_table(
            pa.table({"file": values}),
            file := io.BytesIO(),
            compression=codec,
            data_page_version=version,
            use_dictionary=dictionary,
            write_statistics=False,
        )
        end = 4 + pq.read_metadata(file).row_group(0).column(0).total_compressed_size
        start = bytes([2 | (codec == "snappy"), len(values)])
        yield from (start + file.getvalue()[4:end], start + file.getvalue()[end:])


def prepare_parquet(corpus: Path) -> Path:
    for number, seed in enumerate(parquet_seeds()):
        (corpus / f"seed-{number:03}").write_bytes(seed)
    sources = sorted(LIBRARY.glob("src/parquet/*.c"))
    return compile_fuzzer("fuzz_parquet", LIBRARY / "src" / "checksum.c", *sources)


# Each writes its first inputs into a folder, and returns its program.
TARGETS = {
    "jpeg": prepare_jpeg,
    "recoded": prepare_recoded,
    "png-webp": prepare_png_webp,
    "parquet": prepare_parquet,
}


def fuzz(target: str, seconds: int, seed: int) -> None:
    corpus = FOLDER / f"{target}-corpus"
    shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True)
    with step(f"Building the {target} fuzzer"):
        fuzzer = TARGETS[target](corpus)
    options = {
        "max_total_time": seconds,
        "seed": seed,
        "max_len": 16384,
        "timeout": 60,
        "verbosity": 0,
        "print_final_stats": 1,
        "artifact_prefix": f"{FOLDER}/",
    }
    with step("Fuzzing"):
        run([fuzzer, *(f"-{name}={value}" for name, value in options.items()), corpus])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    try:
        for target in TARGETS:
            fuzz(target, options.seconds, options.seed)
    except JobError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

{% set version = "0.1.0" %}

package:
  name: libfastio
  version: {{ version }}

source:
  path: ../../libfastio

build:
  number: {{ environ.get("FASTIO_BUILD_NUMBER", 0) }}
  script:
    - cmake -S . -B conda-build -G Ninja -DCMAKE_BUILD_TYPE=Release ${CMAKE_ARGS} -DCMAKE_PREFIX_PATH="${PREFIX}" -DCMAKE_INSTALL_PREFIX="${PREFIX}" -DCMAKE_INSTALL_LIBDIR=lib  # [unix]
    - cmake -S . -B conda-build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="%LIBRARY_PREFIX%" -DCMAKE_INSTALL_PREFIX="%LIBRARY_PREFIX%" || exit 1  # [win]
    - cmake --build conda-build --target install || exit 1
  run_exports:
    - {{ pin_subpackage("libfastio", max_pin="x.x") }}
  ignore_run_exports_from:
    # Only xxHash's header is used: its code is compiled in.
    - xxhash
    # It asks for one minor version, which may not be the one that Pillow's libtiff asks for.
    # The four functions that are used are the same in every version allowed below.
    - libdeflate

requirements:
  build:
    - {{ compiler("c") }}
    - {{ stdlib("c") }}
    - cmake >=3.20
    - ninja
  host:
    - libdeflate
    - libjpeg-turbo
    - libnuma  # [linux]
    - libwebp-base
    - xxhash
  run:
    - libdeflate >=1.19,<2

test:
  source_files:
    - examples
  requires:
    - {{ compiler("c") }}
    - {{ stdlib("c") }}
    - cffi
    - python >=3.11
  commands:
    - ${CC} ${CFLAGS} -I"${PREFIX}/include" examples/read_range.c ${LDFLAGS} -L"${PREFIX}/lib" -Wl,-rpath,"${PREFIX}/lib" -lfastio -o read_range  # [unix]
    - ./read_range  # [unix]
    - cl /I"%LIBRARY_INC%" examples\read_range.c "%LIBRARY_LIB%\fastio.lib"  # [win]
    - .\read_range.exe  # [win]
    - python examples/read_range.py

about:
  summary: The C library of fastio, with positioned reads, NUMA, shared memory and image kernels
  license: Apache-2.0 AND BSD-2-Clause
  license_file:
    - ../../LICENSE
    - ../../THIRD_PARTY_NOTICES.md

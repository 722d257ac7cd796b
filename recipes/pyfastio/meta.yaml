{% set version = "0.1.0" %}

package:
  name: pyfastio
  version: {{ version }}

source:
  - path: ../../pyfastio
    folder: pyfastio
  # The binding is generated from the headers, the private ones included.
  - path: ../../libfastio
    folder: libfastio

build:
  number: {{ environ.get("FASTIO_BUILD_NUMBER", 0) }}
  noarch: python
  script: python -m pip install ./pyfastio --no-deps --no-build-isolation
  entry_points:
    - fastio = pyfastio._cli:main

requirements:
  host:
    - python 3.11.*
    - pip
    - hatchling >=1.27
    - cffi >=1.17
  run:
    - python >=3.11
    - libfastio =={{ version }}
    - cffi >=1.17
    - charset-normalizer >=3.3
    - cloudpickle >=3.0
    - numpy >=1.26.1
    - pillow >=10.2
    - pysoundfile >=0.13
    - soxr-python >=0.4
    - tqdm >=4.66

test:
  requires:
    - python 3.11.*
  imports:
    - pyfastio
  commands:
    - fastio doctor

about:
  summary: Turns files into training batches, fast
  license: Apache-2.0
  license_file: ../../LICENSE

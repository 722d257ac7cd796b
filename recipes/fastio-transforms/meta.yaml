{% set version = "0.1.0" %}

package:
  name: fastio-transforms
  version: {{ version }}

source:
  path: ../../transforms

build:
  number: {{ environ.get("FASTIO_BUILD_NUMBER", 0) }}
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation

requirements:
  host:
    - python 3.11.*
    - pip
    - hatchling >=1.27
  run:
    - python >=3.11
    - pyfastio =={{ version }}
    - numba >=0.60

test:
  requires:
    - python 3.11.*
  imports:
    - fastio_transforms
    - fastio_ffcv

about:
  summary: The operations of a fastio pipeline
  license: Apache-2.0
  license_file: ../../LICENSE

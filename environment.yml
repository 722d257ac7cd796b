# The development environment. To it ci/environment.py adds libnuma on Linux, and the storage tests'
# servers and clients on linux-64: conda's format has no way to say that.
name: fastio
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # Building
  - c-compiler
  - cmake>=3.20
  - ninja
  - libdeflate
  - libjpeg-turbo
  - libwebp-base
  - xxhash
  - hatchling
  - editables
  # Running
  - numpy
  - cffi
  - pillow
  - tqdm
  - charset-normalizer
  - cloudpickle
  - pysoundfile
  - soxr-python
  - numba
  # Testing; ci/packages/channel.py lists these too
  - pytest
  - pytest-xdist
  - pytest-timeout
  - hypothesis
  - pytorch>=2.8
  - pytorch-cpu
  - torchvision
  - fsspec
  - aiohttp
  - psutil
  - python-xxhash
  - pycocotools
  - lightning
  - kornia
  - tifffile
  - accelerate
  - pyarrow
  - datasets>=4.6
  - webdataset
  - pyyaml
  - transformers>=5
  - timm
  # Linting
  - ruff=0.16
  - mypy=1.20
  - actionlint
  # The demo's photos and the benchmarks' chart
  - scikit-learn
  - matplotlib-base
  # For tests too. conda-forge lacks the first, and its JAX would hold torch back by several releases.
  - pip:
      - kaldi-native-fbank
      - jax

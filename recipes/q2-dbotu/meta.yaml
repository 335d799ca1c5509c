# tests/test_packaging.py holds the version and the requirements to those of pyproject.toml.
package:
  name: q2-dbotu
  version: "2027.2.0"

source:
  git_url: ../..

build:
  noarch: python
  number: 0
  script: python -m pip install --no-deps --no-build-isolation .

requirements:
  host:
    - python >=3.10
    - pip
    - setuptools >=64
  run:
    - python >=3.10
    - q2-types  # brings the framework, under whichever name its release has
    - biom-format >=2.1.12
    - dnaio >=0.10
    - jinja2 >=3.1
    - llvmlite >=0.42
    - numba >=0.59.1
    - numpy >=1.24
    - pandas >=1.5
    - plotly >=5.24.1
    - rapidfuzz >=3.6
    - scipy >=1.10
    - tqdm >=4.60
    - xopen >=1.7

test:
  imports:
    - q2_dbotu.plugin_setup
    - q2_dbotu.reports

about:
  summary: QIIME 2 plugin that takes amplicon reads to OTUs, Bayesian richness and small-sample comparisons
  license: BSD-3-Clause
  license_file: LICENSE

# The distribution and the plugin's requirements. Then run `pip install .` in the folder of the source.
channels:
  - https://packages.qiime2.org/qiime2/2026.10/qiime2/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-qiime2
  # conda solves the plugin's requirements with the distribution, so that pip has none left to install.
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
  - pip

# micromamba create -f environment.yml (or conda env create), from this folder.
name: workbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - distributed>=2025.1
  - ipykernel>=6.29
  - jinja2>=3.1
  - jupyterlab>=4
  - markdown-it-py>=3
  - matplotlib>=3.8
  - ml_dtypes>=0.5
  - nbclient>=0.10
  - nbformat>=5.10
  - nbval>=0.11
  - nh3>=0.2.18
  - numpy>=1.26
  - packaging>=24
  - pandas>=2.2
  - papermill>=2.7
  - pillow>=10
  - psutil>=6
  - pygments>=2.17
  - pytorch-cpu
  - pyyaml>=6
  - rich>=13
  - scipy>=1.12
  - typer>=0.16
  - pip:
      - py-rattler>=0.22
      - py-spy>=0.4
      - pypi-simple>=1.6
      - uv>=0.9
      - --editable .

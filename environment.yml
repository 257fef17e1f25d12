# The same set-up from conda-forge:
#   micromamba create -f environment.yml && micromamba activate reidlib && make report VENV=
name: reidlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.12
  - deno>=2.2
  - h5py>=3.11
  - hypothesis>=6.100
  - ipykernel>=6.17
  - jinja2>=3.1
  - joblib>=1.3
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - mypy>=1.15
  - nbconvert>=7.16.5
  - nbval>=0.11
  - numpy>=1.26
  - onnx>=1.16
  - onnxruntime>=1.18
  - pandas>=2.2.2
  - papermill>=2.6
  - pillow>=10.3
  - platformdirs>=4.0
  - psutil>=5.9.4
  - pytest>=8.2
  - pytest-xdist>=3.8
  - ruff>=0.11
  - safetensors>=0.4.3
  - scikit-learn>=1.6
  - scipy>=1.15
  - seaborn>=0.13.2
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - websocket-client>=1.8
  - pip
  - pip:
      - --editable .

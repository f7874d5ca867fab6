# The peers that `make bench` installs into .env-bench/. PyTorch is the build whose LibTorch ds2p links.
name: ds2p-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.*
  - pytorch=2.13.0=cpu_generic*
  - libblas=3.11.*=*openblas
  - libopenblas=0.3.34=*openmp*
  - scikit-learn=1.9.1
  - scikit-image=0.26.0
  - pillow=12.3.0
  - pandas=3.0.6
  - safetensors=0.8.0
  - transformers=5.17.0
  - pip
  - pip:
      - spams-bin==2.6.14
      - sae-lens==6.61.10

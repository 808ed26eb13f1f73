# robosim with a ready-made PyBullet. In this folder:
#   conda env create -f environment.yml && conda activate robosim
name: robosim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pybullet=3.25
  - numpy=2.4.6 # as in constraints.txt, or pip would replace it
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .

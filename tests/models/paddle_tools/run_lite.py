"""Runs a model on Paddle-Lite, with its default passes: `run_lite.py PDMODEL X.npy Y.npy`."""

import sys
from pathlib import Path

import numpy as np
from paddlelite import lite

model, source, destination = map(Path, sys.argv[1:])
config = lite.CxxConfig()
config.set_model_file(str(model))
config.set_param_file(str(model.with_suffix(".pdiparams")))
targets, precisions = lite.TargetType, lite.PrecisionType
config.set_valid_places([lite.Place(each, precisions.FP32) for each in (targets.X86, targets.Host)])
predictor = lite.create_paddle_predictor(config)
predictor.get_input(0).from_numpy(np.load(source))
predictor.run()
np.save(destination, predictor.get_output(0).numpy())

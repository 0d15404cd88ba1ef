"""`fit_lens.py MODEL`: fits the model's lens, and fails if that could not be saved."""

import sys

from tokenglass.engine.interrupt import Interrupt
from tokenglass.insight.lens_fitting import Fitting
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

fitting = Fitting(load_model(ModelChoice(resolve(sys.argv[1]), device="cpu", threads=1), unreported))
print("Fitting", flush=True)
while not fitting.lens:
    fitting.advance(Interrupt())
sys.exit(fitting.unsaved or 0)

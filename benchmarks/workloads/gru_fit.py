"""python gru_fit.py STEPS: trains a Keras GRU on long sequences, some 300,000 events a step."""

import sys

import keras
import numpy as np

BATCH = 4
samples = BATCH * int(sys.argv[1])
model = keras.Sequential([keras.Input((500, 8)), keras.layers.GRU(16), keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(np.ones((samples, 500, 8)), np.ones((samples, 1)), batch_size=BATCH, verbose=0)

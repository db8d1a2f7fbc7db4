"""Each argument, such as `keras:fit`, names a library and what to do in a process of its own."""

import importlib
import multiprocessing
import sys

import numpy as np


def work(keras, action):
    model = keras.Sequential([keras.layers.Dense(64, activation="relu"), keras.layers.Dense(1)])
    features, labels = np.ones((640, 32), "float32"), np.ones((640, 1), "float32")
    if action == "fit":
        model.compile("sgd", "mse")
        model.fit(features, labels, batch_size=32, verbose=0)
    else:
        model.predict(features, batch_size=32, verbose=0)


for argument in sys.argv[1:]:
    library, action = argument.split(":")
    # Forking after the import saves importing TensorFlow again.
    arguments = (importlib.import_module(library), action)
    worker = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    worker.start()
    worker.join()
    assert worker.exitcode == 0

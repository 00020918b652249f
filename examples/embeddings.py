"""Classify texts from sentence embeddings. Downloads all-MiniLM-L6-v2 (90 MB) on its first run.

Needs ``pip install ".[embeddings]"``.
"""

import numpy as np
from docstrings import load_docstrings
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from skqbc import Campaign

MODEL = "Xenova/all-MiniLM-L6-v2"


def embed(texts):
    settings = Tokenizer.from_pretrained(MODEL)
    settings.padding = None
    tokenizer = settings.compile()
    network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        tokens = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        vectors.append(network.run(None, tokens)[0][0].mean(axis=0))
    return normalize(vectors)


texts, topics = load_docstrings()
topics = np.array(topics)

# Embed the pool once; the campaign then only ever sees numbers.
campaign = Campaign(embed(texts), random_state=0)
for _ in range(5):
    positions = campaign.ask(10)
    campaign.tell(positions, topics[positions])
    print(f"{len(campaign.labels())} labels: error {np.mean(campaign.predict() != topics):.1%}")

positions = campaign.ask(40, audit=True)
campaign.tell(positions, topics[positions])
print(campaign.estimate_error())

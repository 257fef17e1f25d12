"""What the original study reported, on its own features. Quoted, never computed."""

# Percentages, to the precision given.
SCORES = {
    "euclidean": {"rank1": "47", "rank5": "67", "rank10": "75", "mAP": "47.2"},
    "mahalanobis": {"rank1": "38"},
    "rerank": {"rank1": "56.5", "mAP": "61.7"},
}
OTHER = {"variance_kept": "94", "clusters": "60", "k1": "9", "k2": "3", "lambda_low": "0.1", "lambda_high": "0.3"}
IMAGES = {"query": 1400, "gallery": 5328, "train": 7368}
SETTING = {"k1": 9, "k2": 3, "lambda_value": 0.3}  # released notebooks read this

"""What the original study reported, on its own features. Quoted, never computed."""

# As the prose asks for them. Scores are percentages, to the precision given.
QUOTED = {
    "euclidean/rank1": "47",
    "euclidean/rank5": "67",
    "euclidean/rank10": "75",
    "euclidean/mAP": "47.2",
    "mahalanobis/rank1": "38",
    "rerank/rank1": "56.5",
    "rerank/mAP": "61.7",
    "variance_kept": "94",
    "clusters": "60",
    "k1": "9",
    "k2": "3",
    "lambda_low": "0.1",
    "lambda_high": "0.3",
}
IMAGES = {"query_images": 1400, "gallery_images": 5328, "train_images": 7368}
SETTING = {"k1": 9, "k2": 3, "lambda_value": 0.3}  # released notebooks read this

"""Rebuild elec2_outcomes.csv.gz from OpenML: python rebuild_elec2.py OUTPUT.csv.gz"""

import sys

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.ensemble import HistGradientBoostingClassifier


def compute_outcomes(
    features: pd.DataFrame, labels: pd.Series, seed_count: int = 40
) -> pd.DataFrame:
    """Train on the first four fifths of the rows, and return the outcomes on the rest."""
    feature_matrix = features.astype(float).to_numpy()
    is_up = (labels == "UP").to_numpy(int)
    training_row_count = len(is_up) * 4 // 5

    def evaluate_model(inputs: np.ndarray, seed: int) -> np.ndarray:
        model = HistGradientBoostingClassifier(random_state=seed).fit(
            inputs[:training_row_count], is_up[:training_row_count]
        )
        return (model.predict(inputs[training_row_count:]) == is_up[training_row_count:]).astype(
            int
        )

    columns = {"row": np.arange(training_row_count, len(is_up))}
    columns |= {
        f"seed_{seed:02d}": evaluate_model(feature_matrix, seed) for seed in range(seed_count)
    }
    columns["lag"] = evaluate_model(
        np.column_stack([feature_matrix, np.concatenate([is_up[:1], is_up[:-1]])]), 0
    )
    return pd.DataFrame(columns)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    features_and_labels = fetch_openml("electricity", version=1, as_frame=True, return_X_y=True)
    compute_outcomes(*features_and_labels).to_csv(sys.argv[1], index=False)

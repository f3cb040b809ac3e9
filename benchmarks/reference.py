"""The scikit-learn script that oodleak replaces. The tests check numbers against it too."""

import numpy as np
from sklearn.covariance import LedoitWolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize


def script(fit: np.ndarray, id_test: np.ndarray, ood_test: np.ndarray) -> dict[str, float]:
    test = np.concatenate([id_test, ood_test])
    is_ood = np.arange(len(test)) >= len(id_test)
    reader = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = {
        "mahalanobis": LedoitWolf().fit(fit).mahalanobis(test),
        "knn": NearestNeighbors(n_neighbors=50).fit(normalize(fit)).kneighbors(normalize(test))[0][:, -1],
        "isolation_forest": -IsolationForest(random_state=0).fit(fit).score_samples(test),
        "oracle_lda": cross_val_predict(reader, test, is_ood, cv=folds, method="decision_function"),
    }
    return {name: roc_auc_score(is_ood, values) for name, values in scores.items()}

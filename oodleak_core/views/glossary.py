"""The field's terms, each explained once: in the lesson where it first appears, and as help on every other page."""

TERMS = {
    "ID": "In-distribution: of the classes that the model is meant to know.",
    "OOD": "Out-of-distribution: of a class that the model is not meant to know.",
    "detector": "Gives each example a score for how unfamiliar it is. Higher means more OOD.",
    "ROC curve": "OOD examples caught against ID examples flagged, for every threshold. The diagonal is guessing.",
    "AUROC": "The area under the ROC curve: the chance that an OOD example outscores an ID one. 0.5 is chance.",
    "fit set": "The examples from which a detector learns what is normal.",
    "ID test set": "Fresh ID examples, which a detector should let pass.",
    "OOD test set": "The examples that a detector should flag.",
    "leak": "The class called OOD is also in the fit set, or in the model's training data.",
    "OracleLDA": "A classifier that is told which test examples are OOD, and is scored on others.",
    "decodability": "OracleLDA's AUROC: whether the features tell OOD from ID at all.",
    "fingerprint": "The paper's sign of a leak: the class is decodable, yet no detector finds it.",
    "features": "The numbers that a model computes for an example. Detectors see only these.",
    "map": "The features that detectors score, flattened so that similar examples lie close. No verdict rests on it.",
    "suspects": "The fit examples that look most like OOD examples.",
    "leaked": "The model trained on the class, and the class is in the fit set.",
    "fit-excluded": "The class is out of the fit set, but the model trained on it.",
    "leave-class-out": "The class is out of the fit set, and the model was trained again without it.",
    "head": "A small classifier trained on top of a frozen model. Retraining it takes a second.",
    "fit-set check": "Counts OOD-looking examples in the fit set, against how many the ID test set says to expect.",
    "Mahalanobis": "A detector: the distance from the fit set's centre, in units of its spread.",
    "kNN": "A detector: the distance to an example's 50th nearest neighbour in the fit set.",
    "Isolation Forest": "A detector: how few random cuts set an example apart from the fit set.",
    "residual contamination": "The share of the kept images that still show an ID object, as a person judges it.",
    "FPR@95": "The errors on one side when 95% of the other side is right. The field uses it both ways round.",
    "AUPR": "The area under the precision–recall curve. Its chance level is the positive class's share.",
}


def explained(*terms: str) -> str:
    """Markdown for a help text."""
    return "\n\n".join(f"**{term[0].upper() + term[1:] if term != 'kNN' else term}.** {TERMS[term]}" for term in terms)

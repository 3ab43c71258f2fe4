"""What a cleanlab user would run on the README's example: `python THIS fit`, or `predict`."""

import sys
from importlib.abc import MetaPathFinder


class _WithoutPyTorch(MetaPathFinder):
    """cleanlab imports these wherever they are installed, and a table needs neither."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("torch", "datasets"):
            raise ModuleNotFoundError(name=name)


def main(command: str) -> None:
    import joblib
    import pandas as pd

    table = pd.read_csv("example.csv")
    features = table.drop(columns=["id", "diagnosis"]).to_numpy()
    if command == "predict":
        pd.DataFrame(joblib.load("model.joblib").predict_proba(features)).to_csv(sys.stdout)
        return

    from cleanlab.classification import CleanLearning
    from sklearn.ensemble import ExtraTreesClassifier

    trees = ExtraTreesClassifier(100, min_samples_leaf=5, random_state=0)
    model = CleanLearning(trees, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    model.fit(features, pd.factorize(table["diagnosis"])[0])
    model.get_label_issues().to_csv("issues.csv")
    joblib.dump(model, "model.joblib")


if __name__ == "__main__":
    sys.meta_path.insert(0, _WithoutPyTorch())
    main(sys.argv[1])

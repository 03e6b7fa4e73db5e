"""Runs scikit-learn and SciPy on tensors and on ndarrays, and prints the cases whose answers agree.

Both read SCIPY_ARRAY_API when they are imported, so `test_libraries` runs this in a process of its own.
"""

import traceback

import numpy as np
import sklearn
from scipy import cluster, fft, integrate, signal, special, stats
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, pipeline, preprocessing

import actorflow as af

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)) * [1, 2, 3, 4]
Y = X @ [1.0, -2.0, 0.5, 0.0] + RNG.normal(size=60)
LABELS = np.digitize(Y, [-2, 2])


def scaled_ridge():
    return pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge(solver="svd"))


def lda():
    return discriminant_analysis.LinearDiscriminantAnalysis()


# Each takes the features, the targets and the class labels.
CASES = {
    "pca": lambda x, y, c: decomposition.PCA(2, svd_solver="full").fit_transform(x),
    "pca_eigh": lambda x, y, c: decomposition.PCA(2, svd_solver="covariance_eigh").fit(x).transform(x),
    "ridge": lambda x, y, c: scaled_ridge().fit(x, y).predict(x),
    "ridge_cv": lambda x, y, c: linear_model.RidgeCV().fit(x, y).coef_,
    "lda": lambda x, y, c: lda().fit(x, c).predict(x),
    "lda_probabilities": lambda x, y, c: lda().fit(x, c).predict_proba(x),
    "min_max_scaler": lambda x, y, c: preprocessing.MinMaxScaler().fit_transform(x),
    "max_abs_scaler": lambda x, y, c: preprocessing.MaxAbsScaler().fit_transform(x),
    "normalizer": lambda x, y, c: preprocessing.Normalizer().fit_transform(x),
    "label_encoder": lambda x, y, c: preprocessing.LabelEncoder().fit_transform(c * 5),
    "accuracy": lambda x, y, c: metrics.accuracy_score(c, c[::-1]),
    "f1": lambda x, y, c: metrics.f1_score(c, c[::-1], average="macro"),
    "r2": lambda x, y, c: metrics.r2_score(y, x[:, 0]),
    "squared_error": lambda x, y, c: metrics.mean_squared_error(y, x[:, 0]),
    "rbf_kernel": lambda x, y, c: metrics.pairwise.rbf_kernel(x),
    "logsumexp": lambda x, y, c: special.logsumexp(x, axis=1),
    "softmax": lambda x, y, c: special.softmax(x, axis=0),
    "erf": lambda x, y, c: special.erf(x),
    "zscore": lambda x, y, c: stats.zscore(x),
    "skew": lambda x, y, c: stats.skew(x),
    "ttest": lambda x, y, c: stats.ttest_ind(y, x[:, 0]).pvalue,
    "pearson": lambda x, y, c: stats.pearsonr(y, x[:, 0]).statistic,
    "quantile": lambda x, y, c: stats.quantile(x, 0.3),
    "rfft": lambda x, y, c: fft.rfft(x, axis=0),
    "fft2": lambda x, y, c: fft.ifft2(fft.fft2(x)),
    "dct": lambda x, y, c: fft.dct(x),
    "fftconvolve": lambda x, y, c: signal.fftconvolve(y, y[:5]),
    "hilbert": lambda x, y, c: signal.hilbert(y),
    "whiten": lambda x, y, c: cluster.vq.whiten(x),
    "kmeans": lambda x, y, c: cluster.vq.kmeans2(x, x[:3], minit="matrix")[0],
    "linkage": lambda x, y, c: cluster.hierarchy.linkage(x, "ward"),
    "trapezoid": lambda x, y, c: integrate.trapezoid(x, axis=0),
}


def compare(case, session):
    wanted = case(X.copy(), Y.copy(), LABELS.copy())
    with sklearn.config_context(array_api_dispatch=True):
        got = case(*map(session.asarray, (X, Y, LABELS)))
    assert isinstance(got, float if type(wanted) is float else af.Tensor)
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-7, atol=1e-10, strict=True)


if __name__ == "__main__":
    with af.EagerSession(devices=["cpu:0"]) as session:
        for name, case in CASES.items():
            try:
                compare(case, session)
            except Exception:
                traceback.print_exc()
            else:
                print(name)

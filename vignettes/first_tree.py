# %% [markdown]
# # A first classification tree
#
# This lesson grows a tree, prunes it by cross-validation, and tests it on rows that it has not
# seen. The data are 768 women of Pima heritage, and whether each developed diabetes.

# %%
import matplotlib.pyplot as plt
import pandas as pd

from pyitree import RRandom, datasets, rpart

pima = datasets.load("PimaIndiansDiabetes")

# %% [markdown]
# ## Hold some rows back
#
# `RRandom(1)` is R's random stream after `set.seed(1)`, so this is the split, and below these are
# the folds, of the same script in R. R counts rows from 1, hence the `- 1`.

# %%
stream = RRandom(1)
train = pima.iloc[stream.sample(len(pima), 512) - 1]
test = pima.drop(train.index)

# %% [markdown]
# ## Grow too far, on purpose
#
# With `cp=0` any split that lowers the training error is kept. In the table, `rel error` is the
# training error as a share of the root's, and can only fall. `xerror` is the same share under
# ten-fold cross-validation, and stops falling once the tree begins to fit noise.

# %%
full = rpart("diabetes ~ .", train, cp=0, minsplit=10, seed=stream)
print(full.printcp())
full.plotcp().figure.savefig("first_tree_cp.png", dpi=150)

# %% [markdown]
# ## Prune
#
# The one-standard-error rule takes the smallest tree whose `xerror` is within one `xstd` of the
# least. `rules()` spells out each leaf, and says why it is one.

# %%
pruned = full.prune(rule="1se")
print(pruned.rules().to_string())
pruned.plot().figure.savefig("first_tree.png", dpi=150)
plt.close("all")

# %% [markdown]
# ## Test

# %%
for name, tree in {"full": full, "pruned": pruned}.items():
    errors = [(tree.predict(d, type="class") != d["diabetes"]).mean() for d in (train, test)]
    leaves = len(tree.rules())
    print(f"{name:7} {leaves:3} leaves, error {errors[0]:.3f} in training, {errors[1]:.3f} in test")
print(pd.crosstab(test["diabetes"], pruned.predict(test, type="class").rename("predicted")))

# %% [markdown]
# ## When one mistake costs more
#
# A loss matrix has a row for each true class. Here a missed case costs three false alarms.

# %%
cautious = rpart("diabetes ~ .", train, parms={"loss": [[0, 1], [3, 0]]}, seed=1).prune(rule="1se")
print(pd.crosstab(test["diabetes"], cautious.predict(test, type="class").rename("predicted")))

# %% [markdown]
# ## Exercises
#
# 1. Change the seed. How much do the pruned tree and its test error move?
# 2. Zeros in `glucose`, `pressure`, `triceps`, `insulin` and `mass` stand for missing values. Make
#    them NaN and refit. Find in `summary()` how surrogate splits place those rows.
# 3. Compare `full.variable_importance` with the variables that the pruned tree uses.

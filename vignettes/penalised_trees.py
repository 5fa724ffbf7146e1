# %% [markdown]
# # Trees that are easier to read
#
# An ordinary tree takes the best split at every node, and its rules may wander over many
# variables. itree has two ways to get rules that a person can hold in mind: a penalty on bringing
# in new variables, and one-sided criteria that look for a single striking group.

# %%
import matplotlib.pyplot as plt

from pyitree import choose_penalty, datasets, itree

boston = datasets.load("BostonHousing")


def describe(name, tree):
    used = sorted(set(tree.frame["var"]) - {"<leaf>"})
    print(
        f"{name:9} mean squared error {(tree.residuals() ** 2).mean():5.2f}, uses {', '.join(used)}"
    )


# %% [markdown]
# ## Penalties
#
# A split's score is the share of the node's impurity that it removes, less a penalty. Under
# `"newvar"` a variable that is not yet on the way from the root pays `interp_param1`. Under
# `"ema"` a variable pays less the more lately, and the more often, it has been used.

# %%
sizes = {"minsplit": 20, "cp": 0.005}
describe("plain", itree("medv ~ .", boston, **sizes))
for penalty in ("newvar", "ema"):
    describe(penalty, itree("medv ~ .", boston, penalty=penalty, interp_param1=0.2, **sizes))

# %% [markdown]
# ## How strong a penalty?
#
# `choose_penalty` tries a grid, and takes the strongest penalty that raises the in-sample loss by
# no more than a tenth.

# %%
choice = choose_penalty("medv ~ .", boston, penalty="newvar", max_loss_increase=0.10, **sizes)
describe(f"k = {choice.strength:g}", choice.tree)
choice.plot().figure.savefig("penalty_choice.png", dpi=150)
choice.tree.plot().figure.savefig("penalised_tree.png", dpi=150)

# %% [markdown]
# ## One-sided trees
#
# These judge a split by its better side alone. `"extremes"` looks for the highest mean
# (`parms=1`) or the lowest (`parms=-1`); `"purity"` looks for the least variance. They peel off
# one group after another, so read them as a list of findings, not as a predictor.

# %%
cheapest = itree("medv ~ .", boston, method="extremes", parms=-1, minbucket=25, maxdepth=4)
print(cheapest.rules(digits=3).sort_values("prediction").head(3).to_string())
cheapest.plot(highlight_color="tab:red").figure.savefig("one_sided_tree.png", dpi=150)
plt.close("all")

# %% [markdown]
# For classes, `"extremes"` looks for the groups that are richest in one class.

# %%
pima = datasets.load("PimaIndiansDiabetes")
at_risk = itree(
    "diabetes ~ .", pima, method="extremes", parms={"classOfInterest": "pos"}, minbucket=50
)
groups = at_risk.rules().assign(share=at_risk.frame["wt.frac.class2"].round(2))
print(groups.nlargest(2, "share")[["rule", "n", "share"]].to_string())

# %% [markdown]
# ## Exercises
#
# 1. Use `getOOBLoss` to compare the plain and the penalised tree out of sample.
# 2. A group that was picked for being extreme will look less so in new data. Fit `cheapest` on
#    half of the rows, and compare its leaves' means in the two halves.
# 3. Repeat the penalties on `pima`. Why do much smaller strengths have an effect there?

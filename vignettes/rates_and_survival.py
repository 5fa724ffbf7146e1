# %% [markdown]
# # Rates and survival
#
# Some responses are counts of events, or times until one. Squared error suits neither: a count's
# variance grows with its mean, and many times are censored. These trees split on the Poisson
# deviance instead.

# %%
import matplotlib.pyplot as plt

from pyitree import datasets, estNodeRisk, getOOBLoss, rpart

# %% [markdown]
# ## Counts
#
# `skips` counts the faulty joints on a circuit board. Each leaf predicts a rate, shrunk a little
# towards the overall one so that a leaf without events does not claim a rate of 0.

# %%
solder = datasets.load("solder.balance")
counts = rpart(
    "skips ~ Opening + Solder + Mask + PadType + Panel", solder, method="poisson", cp=0.05, seed=1
)
print(counts)

# %% [markdown]
# If rows are watched for different times, write `cbind(time, events) ~ ...`, or add
# `offset(log(time))`.
#
# ## Survival
#
# `stagec` follows 146 men after surgery for prostate cancer. `pgtime` is the years until the
# cancer progressed (`pgstat` 1) or follow-up ended (`pgstat` 0). Time is rescaled so that the whole
# sample has a rate of 1, and a leaf's rate is then its hazard relative to everyone's.

# %%
stagec = datasets.load("stagec")
fit = rpart("Surv(pgtime, pgstat) ~ age + eet + g2 + grade + gleason + ploidy", stagec, seed=1)
print(fit.printcp())
small = fit.prune(leaves=4)
print(small.rules().to_string())

# %% [markdown]
# ## Each leaf's survival curve
#
# `type="survival"` gives each row the Kaplan-Meier curve of its leaf.

# %%
curves = small.predict(stagec, type="survival", times=[2, 5, 10])
print(curves.groupby(small.leaf).first().round(2))
small.plot(leaves="distribution").figure.savefig("survival_tree.png", dpi=150)
plt.close("all")

# %% [markdown]
# ## How well do the leaves hold up?
#
# `getOOBLoss` scores these trees by the deviance. Its refits use the fit's controls, not the
# pruning done afterwards, so we first refit with the pruned tree's `cp`.

# %%
refit = rpart(fit.schema.formula, stagec, cp=small.cptable["CP"].iloc[-1] * 1.001, seed=1)
risk = estNodeRisk(refit, getOOBLoss(refit, stagec, seed=1).avgOOBloss)
print(risk.to_frame().drop(columns="rule").round(2).to_string())

# %% [markdown]
# ## Exercises
#
# 1. Which size does `fit.prune(rule="1se")` choose? Is the four-leaf tree justified?
# 2. Refit the counts with `parms={"shrink": 0}` and `cp=0`. What happens to `xerror`, and why?
# 3. Plot `counts.residuals("pearson")` against `counts.predict()`. Is the variance that of a
#    Poisson count?

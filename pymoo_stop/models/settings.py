"""The switches and the constants of `auto`. Lengths are in the normalized space."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class SearchSettings:
    """`Auto` documents the switches."""

    probes: bool = True
    blends: bool = True
    opening: bool = True
    prediction: bool = True
    directions: bool = True
    landscape: bool = True
    constraints: bool = True
    descent: bool = True
    steps: bool = True
    caution: bool = True
    gaussian: bool = True

    # The prior.
    max_start_points: int = 12
    """The source optima that are evaluated before anything is known about the target."""
    max_regressed_sources: int = 200
    """The sources with the nearest features, from which the optimum is predicted. The fit is cubic in them."""
    ridges: tuple[float, ...] = (1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
    nonlinear_weights: tuple[float, ...] = (0.0, 0.1, 1.0)
    """The weights of the Gaussian kernel of that regression. Leave-one-out errors choose it and the ridge."""
    latest_weights: tuple[float, ...] = (0.0, 0.5, 1.0)
    """Without features, the fractions by which the mean of the optima may move towards the latest one."""
    outlier_distance: float = 3.0
    """An optimum is left out if it is this many times farther from the median than is typical."""
    neighbor_count: int = 12
    """The nearest source optima, whose covariance is that of the target's optimum."""
    default_scale: float = 0.02
    """The standard deviation of the optimum in each variable, if too few sources show it."""
    min_scale: float = 0.003
    max_scale: float = 0.04
    """Optima that are further apart lie in other basins, and say nothing about local steps."""
    isotropic_fraction: float = 0.3
    """The fraction of that variance that is isotropic, because a few optima do not span every direction."""

    # The scheduler.
    rate_window: int = 30
    """The evaluations over which the improvement of a generator is averaged."""
    elite_count: int = 20
    """The best points outside a local search, against which source optima and recombinations are ranked."""
    min_host_samples: int = 8
    """The host's evaluations that are needed before transferred points count as better than the host's."""

    # Deferral.
    release_fraction: float = 0.5
    """The fraction of the budget after which the host receives the best transferred point."""
    min_discrete_lead: float = 0.1
    """With discrete variables, it receives it as soon as that leads by this fraction of the host's range."""

    # Source optima and their recombination.
    max_probe_count: int = 12
    max_blend_count: int = 24
    """The initial and largest number per batch. A successful kind doubles its number, and another one quarters it."""
    success_quantile: float = 0.04
    """A point is successful if it would enter this fraction of the population."""
    blend_radius: float = 0.15
    """The root mean square distance of the recombined optima. Means of more distant ones are misleading."""
    duplicate_fraction: float = 1 / 3
    """Optima that are closer than this fraction of the population's spread are near duplicates."""
    max_blended_sources: int = 128
    extrapolation_group: int = 8
    max_extrapolation: float = 1.5
    """A recombination moves away from the mean of that many times more optima, by up to this multiple of its offset."""
    few_sources: int = 25
    """With more sources whose optima disagree, recombination precedes the local search."""

    # The local search.
    min_lead: float = 0.5
    """With more than `few_sources` scattered sources, it needs a lead of this fraction of the host's range,"""
    lead_budget_fraction: float = 0.1
    """or a point that is still the best after this fraction of the budget."""
    max_agreeing_scatter: float = 0.2
    """Sources are scattered if the median root mean square distance of their optima from the median is larger."""
    max_dense_scatter: float = 0.08
    """Beyond `few_sources`, their optima are probed and recombined first if a tenth of them are farther."""
    max_deferred_evaluations: int = 100
    unreachable_lead: float = 2.0
    """While deferred, it spends more only if it leads the host by this multiple of the host's improvement."""
    max_stall_batches: int = 12
    max_front_stall_batches: int = 4
    negligible_improvement: float = 1e-5
    """A batch stalls unless it improves by this fraction of the search's total improvement."""
    min_catch_up_gap: float = 0.1
    """Random steps do not stall while they approach the best value, down to this fraction of their first gap."""
    max_dense_variables: int = 200
    """With more variables, no matrix is kept, and there is no trust-region search."""
    min_grid: int = 4
    """An integer with fewer steps between its bounds is left to the discrete moves."""
    max_step_condition: float = 1e4
    """The largest condition number of the first covariance of random steps."""

    # The local model. Variances are in the order of `Term`.
    initial_variances: tuple[float, ...] = (1.0, 1.0, 10.0, 10.0, 10.0, 1.0, 1e-12, 1e-20)
    """Without sources. A slope of 1 changes by as much within about a sixth of the bounds."""
    objective_variances: tuple[float, ...] = (1.0, 1e-3, 0.01, 0.003, 0.1, 0.01, 1e-18, 1e-26)
    """Of the difference between two tasks, for an objective with a curvature of 1, before sources show it."""
    output_variances: tuple[float, ...] = (1.0, 0.01, 0.01, 0.1, 1.0, 0.1, 1e-18, 1e-26)
    """The same for constraints and residuals with a slope of 1."""
    unit_length: float = 0.1
    """The distance at which slopes and curvatures are compared."""
    variance_prior_weight: float = 0.2
    """2 over the variance of the logarithm of a variance."""
    max_variance_change: float = 30.0
    max_effective_outputs: int = 4
    """The outputs of a group are correlated, and count as at most this many independent ones."""
    roughness_penalty: float = 8.0
    min_rough_degrees: float = 1e-6
    min_noise_degrees: float = 3.0
    """In degrees of freedom: the evidence that kinks and noise need, their floor, and from where noise is real."""
    min_anisotropy: float = 0.5
    min_curvature_change: float = 0.5
    min_linear_fraction: float = 0.1
    """Floors: the quadratic variance against the radial and the cubic one, and the linear one against its prior."""
    rounding_samples: int = 5
    """The nearest points whose digits show how an output was rounded."""
    jitter: float = 1e-13
    samples_per_term: float = 1.3
    max_samples: int = 70
    """A fit takes that many of the nearest points per term of a quadratic, and at most these or 2 per variable."""
    max_hessian_entries: int = 2_000_000
    """A larger group of outputs is modeled without stored Hessians."""
    square_evidence: float = 5.0
    max_squared_minimum: float = 0.5
    """The objective is squared if that gains this log-likelihood, and its minimum is below this of its maximum."""
    retained_fits: float = 2.0
    """A long search discards all but that many times the points of a fit, because an iteration reads them all."""
    min_retained_count: int = 200
    metric_rate: float = 0.6
    """Over the number of variables, the fraction by which the metric follows the Hessian in one iteration."""
    max_condition: float = 1e6
    max_residual_condition: float = 1e3
    max_constrained_condition: float = 1e4
    """The limits on the metric's condition number. Residuals and constraints share one that fits none exactly."""

    # The fits to the sources.
    max_scattered_sources: int = 4
    """The nearest sources that are fitted if the optima disagree."""
    max_source_samples: int = 200
    min_distance: float = 3e-4
    """The points of a converged search are left out below this fraction of the distance of the others."""
    first_source_rounds: int = 4
    source_rounds: int = 1
    source_iterations: int = 4
    """The fits to one source, with an update of the metric after each, and the updates of the variances in a fit."""
    active_distance: float = 0.003
    """A constraint counts as active if a step of this length reaches it."""
    source_metric_rate: float = 0.6
    source_rate: float = 0.4
    """The weight of the latest source in the metric, and its least weight in the pooled Hessians and variances."""
    novelty_factor: float = 5.0
    min_novelty_fraction: float = 0.003
    """The gradient's variance outside the span of the sources' ones, from their smallest eigenvalue, and its floor."""

    # The trust region.
    cold_radius: float = 0.2
    default_radius: float = 0.05
    radius_factor: float = 2.0
    min_initial_radius: float = 0.003
    """The first radius without sources, with one, and with more as that multiple of the forecast's error."""
    jump_fraction: float = 0.25
    """After a better point from elsewhere, the radius is at least this fraction of the distance to it."""
    min_ratio: float = 0.1
    good_ratio: float = 0.7
    expansion: float = 2.0
    shrinkage: float = 0.6
    radius_slack: float = 1.5
    max_shrinkage: float = 10.0
    """The standard radius rule, on the actual over the predicted gain. A short step counts as `radius_slack` longer."""
    step_threshold: float = 3.0
    """A step is taken if its gain is this multiple of the expected loss from the gradient's error."""
    geometry_interval: int = 3
    """After one less than this many failed steps, a sample is taken in any case."""
    design_fraction: float = 0.5
    """The length of the first samples without a prior, as a fraction of the radius."""
    batch_fraction: float = 0.3
    """The fraction of the expected loss that one batch of samples addresses."""
    batch_growth_iterations: tuple[int, int] = (40, 70)
    """Between these iterations that fraction rises to its maximum, which saves a third of the iterations."""
    max_batch_fraction: float = 0.7
    sample_fraction: float = 0.5
    min_sample_fraction: float = 0.1
    """The length of a sample, as a fraction of the step's expected error, and at least of the step."""
    information_fraction: float = 0.7
    """That length changes until the sample has this fraction of the information of the best length."""
    step_iterations: int = 3
    max_backtracks: int = 5
    """The linearizations for one step, and the reductions of the radius while the model itself rejects the step."""
    margin: float = 1.0
    min_margin: float = 1e-10
    max_margin: float = 0.1
    """A step's distance from a constraint: in standard deviations, its floor, and its cap relative to the step."""
    augmentation: float = 10.0
    max_multiplier: float = 300.0
    """The largest multiplier, in units of the objective's slope over that of the constraint."""
    penalty_factor: float = 2.0
    min_penalty: float = 20.0
    """A violation costs that multiple of its multiplier, and at least this multiple of the objective's slope."""
    penalty_memory: float = 0.9
    """A penalty keeps this fraction from one iteration to the next, so that the center does not cycle."""
    restoration_gain: float = 0.3
    """A step towards feasibility gains at least this fraction of the penalty that it removes."""
    max_rounding_stages: int = 6
    polishing_fraction: float = 3e-5
    tolerance: float = 1e-13
    """As fractions of the improvement so far, the expected gains at which the search yields and ends."""
    noise_tolerance: float = 0.1
    min_radius_fraction: float = 1e-7
    max_failures: int = 20
    max_stall_evaluations: int = 4
    """It also ends after that many failed steps, or this many evaluations per variable (plus 8) without progress."""
    min_separation: float = 1e-13

    # Parallel evaluations.
    round_points_per_variable: float = 2.5
    """In a host, a local search takes at most this many points of a round per variable (plus 1)."""
    start_sample_fraction: float = 0.5
    """The first round samples around the predicted optimum, at this fraction of its standard deviation."""
    round_step_threshold: float = 1.0
    """The samples surround the end of the step if its gain is this multiple of the expected loss."""
    round_sample_fraction: float = 0.5
    round_expansion_length: float = 0.8
    round_radius_factors: tuple[float, ...] = (2.5, 6.0)
    """A step beyond that fraction of the radius is also computed for these multiples of the radius."""
    round_short_step: float = 0.4
    points_per_extra_step: int = 6
    max_pending_fraction: float = 0.7
    """With evaluations of unequal durations, the next round is planned while this fraction of the last is pending."""
    fitted_rounds: float = 3.0
    round_iterations: int = 2
    """A fit takes at least the points of that many rounds, and makes this many steps on the variances."""

    # Failed evaluations.
    min_boundary_failures: int = 2
    boundary_points_per_variable: int = 12
    """A plane needs that many failed points among this many nearest points per variable (plus 1)."""
    boundary_fraction: float = 0.15
    """It lies this fraction of the way from the successful points to the failed ones."""
    initial_retreat: float = 0.05
    retreat_growth: float = 2.0
    retreat_decay: float = 0.7
    """A step's distance from the plane, as a fraction of its length, and its factors after a failure and a success."""
    boundary_source_count: int = 3
    max_boundary_successes: int = 5

    # Noise.
    min_checked_budget: int = 20
    assumed_budget: int = 300
    check_fraction: float = 0.2
    """From that budget on, a replicate checks for noise; after this fraction of it, unless the sources show more."""
    noisy_check_count: int = 3
    max_check_count: int = 6
    """The replicates of a check that expects noise, and of all checks whose evaluations fail."""
    final_fraction: float = 0.06
    min_final_count: int = 5
    max_final_count: int = 30
    """The replicates that estimate the result, as a fraction of the budget. As many choose it, if no model does."""
    max_finalist_count: int = 6
    max_noisy_evaluations: int = 600
    max_noisy_samples: int = 250
    noisy_iterations: int = 3
    min_fitted_noise_degrees: float = 8.0
    """From this many degrees of freedom, the noise of the fit replaces that of the replicates."""
    min_noisy_gradient: float = 20.0
    """The prior allows a gradient that would gain about half this many standard deviations of the noise."""
    resolved_gain: float = 0.03
    resolved_fraction: float = 0.3
    """Below that expected gain, in standard deviations, the noisy search takes only this fraction of a run."""
    noisy_fraction: float = 0.9
    """The fraction of a noisy `SurrogateSearch` that is local. The rest is wide steps."""
    noisy_release_fraction: float = 0.35
    """The fraction of the budget after which a host accepts the points of a noisy search."""
    averaging_threshold: float = 3.0
    """Averaging begins when the expected gain is below this many standard deviations of the noise."""
    min_averaging_batch: int = 6
    averaging_growth: float = 0.2
    """A batch has at least that many samples, and this fraction of the earlier ones."""
    averaging_information: float = 0.9
    max_averaging_rise: float = 50.0
    max_averaging_length: float = 0.5
    """The samples have that fraction of the best information, within a rise in standard deviations, and a length."""
    replicated_descent: float = 5.0
    restart_lead: float = 4.0
    unfitted_margin: float = 4.0
    noisy_margin: float = 0.8
    """In standard deviations: the descent after which the noise is measured again, the lead of other discrete values
    that starts a new search, the handicap of a point outside the fit, and the distance from a noisy constraint."""

    # Stopping at a tolerance.
    restarts_before_stop: int = 2
    """The descents from random points that a run without sources completes."""
    tolerance_safety: float = 0.15
    tolerance_iterations: int = 3
    """The expected gain must be below that fraction of the tolerance in this many consecutive iterations."""

    # SurrogateSearch.
    design_points_per_variable: int = 2
    min_share: float = 0.2
    """The least probability of a local step and of a wide one, once the first descent has yielded."""
    restart_failures: float = 1.5
    restart_share: float = 0.9
    """After the local search and that many failed wide steps per variable, restarts get this fraction of the steps."""
    near_restart_probability: float = 0.6
    near_restart_deviation: float = 0.1
    """That fraction of the restarts begins around the best point, with this standard deviation."""
    max_sequential_stall_batches: int = 4
    probe_count: int = 4
    random_sample_count: int = 3
    """If the optima of the sources disagree, that many of them must beat this many random points."""
    sampling_count: int = 60
    min_sampling_distance: float = 0.18
    """With noisy sources, the first points keep this root mean square distance from each other."""
    sampled_elite_count: int = 100
    elite_deviation: float = 0.05
    """Their candidates include that many good points of the sources, with a perturbation of this size."""
    wide_candidate_count: int = 120
    difference_count: int = 40
    max_wide_step: float = 0.2
    min_wide_step: float = 0.03
    failures_per_variable: float = 0.8
    clipping_probability: float = 0.3
    """A wide step across a bound ends on it, or else is mirrored: optima often lie there, and mostly do not."""
    exploration_weights: tuple[float, ...] = (0.0, 0.5, 0.0, 1.0)
    merit_weights: tuple[float, ...] = (0.5, 0.8, 0.95, 1.0)
    """In rotation, the weight of the model's standard deviation, and that of the model against the distance."""
    min_wide_distance: float = 0.1
    """A wide step keeps this fraction of its size from the other points."""
    max_wide_samples: int = 110
    wide_separation: float = 0.005
    min_length_exponent: float = -1.0
    """The cluster around the best point must not dominate the wide model, or shorten its length scale."""
    gain_memory: float = 0.7
    local_gain_memory: float = 0.9
    """The decay of the mean gain per step. It is slower for the local search, whose points are mostly samples."""
    plateau_factor: float = 1.2
    max_plateau: float = 0.3
    """Wide steps keep that multiple of the width of a plateau from other points, up to this distance."""
    negligible_gain: float = 0.003
    """Polishing competes with this fraction of the range of the best quarter of the values."""

    # The Gaussian processes of the wide steps.
    max_wide_constraints: int = 8
    """With more constraints, only their largest is modeled."""
    max_landscape_samples: int = 120
    max_scattered_samples: int = 200
    max_considered_samples: int = 20_000
    landscape_separation: float = 0.002
    """The points of a source that are fitted, if its best ones are scattered, the latest considered, their distance."""
    min_elite_scatter: float = 0.25
    """The best points of a source are scattered if their median distance from its optimum is larger."""
    landscape_trials: int = 24
    early_trials: int = 5
    early_sample_count: int = 40
    """The trials of hyperparameters for a source, and for the target while it has up to this many points."""
    kept_source_count: int = 3
    late_sample_count: int = 50
    """Later, only that many sources are used, and none after this many points plus two per variable."""
    wide_margin: float = 0.3
    """A wide step should keep a constraint by this many standard deviations."""
    max_noise_exponent: float = -2.0
    """The logarithm of the largest relative noise variance, unless the sources show more."""
    hyperparameter_step_cost: float = 1.5
    stretch_cost: float = 3.0
    """The log-likelihood that a step from the first hyperparameters, and a change of the metric, must gain."""
    min_tuning_samples: int = 6

    # Discrete variables.
    donor_count: int = 20
    """The nearest source optima, from which a move copies values."""
    move_batch_size: int = 4
    attempts_per_move: int = 10
    donor_probability: float = 0.85
    """The other moves are random, because all sources may share one error."""
    further_change_probability: float = 0.55
    donor_change_probability: float = 0.7
    move_elite_count: int = 8
    elite_start_probability: float = 0.6
    """These moves start from one of the best points of the search, which leads out of a local optimum."""
    move_prior_successes: float = 1.0
    move_memory: float = 0.998
    min_move_probability: float = 0.05
    """Those probabilities follow the success rates: the weight of the prior, the decay per move, and the floor."""
    min_stall_moves: int = 12
    stall_moves_per_variable: int = 4

    # Pareto fronts.
    max_front_size: int = 600
    hypervolume_margin: float = 0.1
    weight_count: int = 33
    random_weight_count: int = 64
    """The weight vectors that cover a front of two objectives, and one of more."""
    max_probed_front_size: int = 500
    probed_extreme_count: int = 5
    """The best sources, whose extreme points are evaluated."""
    probes_per_objective: int = 3
    front_probe_batch_size: int = 16
    min_front_correlation: float = 0.8
    """A source's front applies to the target if each objective correlates this strongly with its earlier values."""
    min_transferred_fraction: float = 0.3
    """Interpolation and weighted sums need this fraction of the front to be transferred."""
    interpolation_batch_size: int = 10
    interpolation_pair_count: int = 200
    min_gap: float = 0.003
    """The narrowest gap, or smallest improvement, that counts, as a fraction of the front's extent."""
    extrapolation_step: float = 0.5
    min_success_rate: float = 0.25
    """Interpolation backs off after a batch of which a smaller fraction reached the front."""
    objective_biases: tuple[float, ...] = (0.97, 0.5)
    """After the equal weights, the weight that each objective gets in succession."""
    recombination_generations: int = 10
    """Far from every known front, the generations of recombination before a weighted sum is minimized."""
    check_interval: int = 5
    """The progress on a weighted sum is checked after this many times (variables + 3) evaluations."""
    trial_budget_fraction: float = 0.8
    trial_improvement: float = 0.1
    trial_reduction: float = 0.1
    """An unverified search continues while each interval gains that fraction, and passes below this of its start."""
    front_release_fraction: float = 0.8
    """After this fraction of the budget, a point in a poor basin can do little harm to the host."""
    max_trial_stall_batches: int = 30
    front_probes_per_objective: int = 5
    max_front_sources: int = 6
    region_radius: float = 0.2
    """In `SurrogateSearch`, one model covers this normalized distance along the front, per dimension of the front."""
    end_weight: float = 0.03
    """The least weight of an objective, which keeps the search from points that are only weakly optimal."""
    initial_end_size: float = 0.01
    end_discount: float = 0.7
    gap_discount: float = 0.3
    """The hypervolume that is expected beyond an end, and the factors of that and of a gap's after each attempt."""
    gap_neighbors: int = 2
    max_gap_count: int = 20
    """With more than two objectives, the neighbors per objective that form gaps, and the gaps that are measured."""
    gap_radius: float = 0.8
    min_front_radius: float = 0.001
    front_sample_weight: float = 0.003
    """The hypervolume that an error across the front costs, per unit of that error and per remaining evaluation."""
    min_front_share: float = 0.02
    """The least probability of a wide step while the sources apply."""
    front_tolerance_window: int = 5
    min_visible_distance: float = 1e-4
    """Points nearer than this to the best one, such as finite differences, are kept out of a front."""

    @property
    def switches(self) -> dict[str, bool]:
        """The switches by name."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.type is bool}

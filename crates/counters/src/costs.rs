//! Estimates of the cycles that misses and faults cost.

use std::str::FromStr;

use crate::{Counts, Measure};

/// A way to lose cycles.
#[derive(Debug, PartialEq)]
pub(crate) struct Loss {
    /// Its name in options and keys.
    pub name: &'static str,
    /// What is counted.
    pub measure: Measure,
    /// The caches further out. What misses there too is paid for there.
    further: &'static [Measure],
    cycles: f64,
}

/// Every way, with what one occurrence costs by default.
pub(crate) const LOSSES: [Loss; 6] = [
    Loss::new("l1", Measure::L1_MISSES, &[Measure::L2_MISSES, Measure::L3_MISSES], 10.0),
    Loss::new("l2", Measure::L2_MISSES, &[Measure::L3_MISSES], 35.0),
    Loss::new("l3", Measure::L3_MISSES, &[], 180.0),
    Loss::new("tlb", Measure::TLB_MISSES, &[], 30.0),
    Loss::new("demand_zero", Measure::DEMAND_ZERO_FAULTS, &[], 1000.0),
    Loss::new("hard", Measure::HARD_FAULTS, &[], 1050.0),
];

impl Loss {
    const fn new(
        name: &'static str,
        measure: Measure,
        further: &'static [Measure],
        cycles: f64,
    ) -> Self {
        Self { name, measure, further, cycles }
    }
}

/// A user's `NAME=CYCLES`.
#[derive(Clone, Copy, Debug)]
pub struct LossCost {
    measure: Measure,
    cycles: f64,
}

impl FromStr for LossCost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let cost = text.split_once('=').and_then(|(name, cycles)| {
            let name = name.trim().to_lowercase().replace('-', "_");
            let loss = LOSSES.iter().find(|loss| loss.name == name)?;
            let cycles = cycles.trim().parse().ok().filter(|it| (0.0..1e15).contains(it))?;
            Some(Self { measure: loss.measure, cycles })
        });
        cost.ok_or_else(|| {
            let names = LOSSES.map(|loss| loss.name).join(", ");
            format!("give a name and a number of cycles, such as l3=250; the names are {names}")
        })
    }
}

/// The default costs, with the user's in their place.
#[derive(Clone, Debug, Default)]
pub struct LossCosts(pub Vec<LossCost>);

impl LossCosts {
    /// The cycles that one occurrence costs.
    pub(crate) fn cycles(&self, loss: &Loss) -> f64 {
        let given = self.0.iter().rfind(|cost| cost.measure == loss.measure);
        given.map_or(loss.cycles, |cost| cost.cycles)
    }

    /// The share of the cycles of `counts` that `count` occurrences cost. Misses overlap in a real
    /// processor, so it can exceed 1.
    pub(crate) fn share(&self, loss: &Loss, count: u64, counts: &Counts) -> Option<f64> {
        let further = loss.further.iter().find_map(|&measure| counts.get(measure)).unwrap_or(0);
        counts.per_cycle(count.saturating_sub(further) as f64 * self.cycles(loss))
    }
}

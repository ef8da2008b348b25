//! The compilations of one process.

use std::collections::BTreeMap;

use stackpipe_model::JitTier;

/// The compilations of one process.
#[derive(Clone, Debug, Default)]
pub struct JitStats {
    /// The slowest first.
    pub methods: Vec<CompiledMethod>,
}

/// One compilation.
#[derive(Clone, Debug)]
pub struct CompiledMethod {
    /// The method's type and name; empty if not recorded.
    pub name: String,
    /// How well it was optimized.
    pub tier: JitTier,
    /// The thread that compiled it.
    pub tid: Option<u32>,
    /// When it began.
    pub start: i64,
    /// Elapsed time.
    pub time_ns: i64,
    /// The size of its IL.
    pub il_bytes: i64,
    /// The size of the machine code.
    pub native_bytes: i64,
}

/// The figures of some compilations.
#[derive(Clone, Copy, Debug, Default)]
pub struct JitTotals {
    /// How many there are.
    pub count: u64,
    /// Their elapsed time.
    pub time_ns: i64,
    /// The size of their IL.
    pub il_bytes: i64,
    /// The size of their machine code.
    pub native_bytes: i64,
}

impl JitTotals {
    fn add(&mut self, method: &CompiledMethod) {
        self.count += 1;
        self.time_ns = self.time_ns.saturating_add(method.time_ns);
        self.il_bytes += method.il_bytes;
        self.native_bytes += method.native_bytes;
    }
}

impl JitStats {
    /// The figures of all compilations.
    pub fn totals(&self) -> JitTotals {
        let mut totals = JitTotals::default();
        for method in &self.methods {
            totals.add(method);
        }
        totals
    }

    /// The figures of each tier. Runtimes without tiers have none.
    pub fn by_tier(&self) -> BTreeMap<&'static str, JitTotals> {
        let mut tiers = BTreeMap::<_, JitTotals>::new();
        for method in &self.methods {
            if let Some(tier) = method.tier.name() {
                tiers.entry(tier).or_default().add(method);
            }
        }
        tiers
    }
}

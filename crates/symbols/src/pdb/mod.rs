//! Reads from a Windows PDB what it takes to name addresses, and no more.
//!
//! Only the object files that hold an address are read, in parallel. Every length is checked and
//! every loop moves forward through its input. The answer for an address, or the damage met on the
//! way to it, never depends on which other addresses were asked for.

mod bytes;
mod compiland;
mod info;
mod inlines;
mod layout;
mod msf;
mod publics;
mod types;

use std::sync::OnceLock;

use rayon::prelude::*;
use stackpipe_data::Data;

use self::bytes::{Address, Bytes, ZEROED, once};
pub(crate) use self::bytes::{Damage, Result};
use self::compiland::{Body, Compiland, Function, Line};
use self::info::Info;
use self::inlines::Inlined;
use self::layout::{Contribution, DebugInfo};
use self::msf::Msf;
use self::publics::Publics;
use self::types::Types;
use crate::chain::{Chain, SourceFunction};
use crate::demangle;

pub(crate) struct Pdb {
    msf: Msf,
    /// Its GUID and age, as a symbol store spells them.
    pub build_id: String,
}

impl Pdb {
    pub fn open(content: Data) -> Result<Self> {
        let msf = Msf::open(content)?;
        Ok(Self { build_id: info::build_id(&msf)?, msf })
    }

    /// Whether the linker left the private symbols in the object files.
    pub fn is_fastlink(&self) -> bool {
        Info::read(&self.msf).is_ok_and(|info| info.is_fastlink)
    }

    /// The functions at each of `offsets` in the image.
    pub fn name(&self, offsets: &[u32]) -> Result<Vec<Result<Chain>>> {
        let layout = DebugInfo::read(&self.msf)?;
        let lookup = |(index, &offset)| {
            let at = layout.locate(offset)?;
            let Contribution { extent, compiland } = layout.contribution(at)?;
            Some(Lookup { compiland, at, floor: extent.start, index })
        };
        let mut lookups: Vec<_> = offsets.iter().enumerate().filter_map(lookup).collect();
        lookups.sort_unstable_by_key(|lookup| (lookup.compiland, lookup.at));
        let reader = PdbReader {
            msf: &self.msf,
            layout,
            publics: OnceLock::new(),
            types: OnceLock::new(),
            strings: OnceLock::new(),
        };
        let groups = lookups.par_chunk_by(|a, b| a.compiland == b.compiland);
        let found: Vec<_> =
            groups.map(|group| spread_damage(group, reader.in_compiland(group))).collect();
        let mut chains = vec![Ok(Chain::new()); offsets.len()];
        for (lookup, chain) in lookups.iter().zip(found.into_iter().flatten()) {
            chains[lookup.index] = chain;
        }
        Ok(chains)
    }
}

/// One address to name.
struct Lookup {
    compiland: Option<u16>,
    at: Address,
    /// Its function cannot start before this.
    floor: Address,
    /// The position among the offsets that were asked for.
    index: usize,
}

/// Gives the damage that stopped a whole group of `lookups` to each of them.
fn spread_damage(lookups: &[Lookup], chains: Result<Vec<Result<Chain>>>) -> Vec<Result<Chain>> {
    chains.unwrap_or_else(|damage| vec![Err(damage); lookups.len()])
}

/// The tables that all object files share, each read when it is first needed.
struct PdbReader<'a> {
    msf: &'a Msf,
    layout: DebugInfo,
    publics: OnceLock<Result<Publics>>,
    types: OnceLock<Result<Types>>,
    strings: OnceLock<Result<Vec<u8>>>,
}

impl PdbReader<'_> {
    fn in_compiland(&self, lookups: &[Lookup]) -> Result<Vec<Result<Chain>>> {
        let listed = lookups[0].compiland.and_then(|n| self.layout.compilands.get(usize::from(n)));
        let stream;
        let compiland = match listed {
            Some(sizes) => {
                stream = self.msf.stream(sizes.stream)?;
                Compiland::read(&stream, sizes)?
            }
            None => Compiland::default(),
        };
        let mut chains = Vec::with_capacity(lookups.len());
        let mut rest = lookups;
        while let Some(first) = rest.first() {
            let group;
            match compiland.function_before(first.at) {
                Some(function) if function.extent.contains(&first.at) => {
                    let start = |lookup: &Lookup| {
                        compiland.function_before(lookup.at).map(|function| function.extent.start)
                    };
                    let inside = rest.iter().take_while(|lookup| {
                        lookup.at < function.extent.end
                            && start(lookup) == Some(function.extent.start)
                    });
                    (group, rest) = rest.split_at(inside.count());
                    chains.extend(spread_damage(
                        group,
                        self.in_function(&compiland, function, group),
                    ));
                }
                earlier => {
                    let floor = earlier.map_or(0, |function| function.extent.end).max(first.floor);
                    let name = self.public(first.at, floor);
                    chains.push(name.and_then(|name| self.chain(&compiland, first.at, name, &[])));
                    rest = &rest[1..];
                }
            }
        }
        Ok(chains)
    }

    fn in_function(
        &self,
        compiland: &Compiland,
        function: &Function,
        lookups: &[Lookup],
    ) -> Result<Vec<Result<Chain>>> {
        let (name, records) = match function.body {
            Body::Main { mut name, records } => (Some(name.text()?), records),
            Body::Separated(parent) => (self.starting_at(compiland, parent)?, Bytes::default()),
        };
        let offsets = lookups.iter().map(|lookup| (lookup.at - function.extent.start) as u32);
        let inlined = inlines::chains(compiland, records, &offsets.collect::<Vec<_>>())?;
        let chain = |(lookup, inlined): (&Lookup, Vec<_>)| {
            self.chain(compiland, lookup.at, name.clone(), &inlined)
        };
        Ok(lookups.iter().zip(inlined).map(chain).collect())
    }

    fn starting_at(&self, compiland: &Compiland, start: Address) -> Result<Option<String>> {
        match compiland.function_before(start) {
            Some(&Function { ref extent, body: Body::Main { mut name, .. } })
                if extent.contains(&start) =>
            {
                name.text().map(Some)
            }
            _ => self.public(start, start),
        }
    }

    fn public(&self, at: Address, floor: Address) -> Result<Option<String>> {
        let publics = once(&self.publics, || Publics::read(self.msf, &self.layout))?;
        let Some(name) = publics.find(at, floor)? else { return Ok(None) };
        Ok(Some(if self.layout.is_ngen {
            demangle::managed(&name).into()
        } else {
            demangle::native(&name, self.layout.is_x86)
        }))
    }

    fn chain(
        &self,
        compiland: &Compiland,
        at: Address,
        function: Option<String>,
        inlined: &[Inlined],
    ) -> Result<Chain> {
        let Some(function) = function.filter(|name| !name.is_empty()) else {
            return Ok(Chain::new());
        };
        let mut chain = Chain::with_capacity(1 + inlined.len());
        chain.push(self.with_source(compiland, function, compiland.line(at)?)?);
        for call in inlined {
            let types = once(&self.types, || Types::read(self.msf))?;
            let Some(function) = types.function(self.msf, call.id)? else { break };
            chain.push(self.with_source(compiland, function, call.line)?);
        }
        Ok(chain)
    }

    fn with_source(
        &self,
        compiland: &Compiland,
        function: String,
        line: Option<Line>,
    ) -> Result<SourceFunction> {
        let Some(line) = line else { return Ok(function.into()) };
        let strings = once(&self.strings, || self.read_strings())?;
        let mut name = Bytes(strings).at(12)?.at(compiland.file_name(line)?)?;
        // A name can be empty, but another follows it.
        if name.0.starts_with(&[0; 8]) {
            return Err(ZEROED);
        }
        let file = name.text()?;
        let line = if line.is_hidden() { 0 } else { line.number };
        Ok(SourceFunction { function, file, line })
    }

    fn read_strings(&self) -> Result<Vec<u8>> {
        let stream = Info::read(self.msf)?.strings_stream;
        self.msf.stream(stream.ok_or(Damage("it has lines but no file names"))?)
    }
}

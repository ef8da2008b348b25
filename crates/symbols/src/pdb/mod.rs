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

use self::bytes::{Address, Bytes, ZEROED};
pub(crate) use self::bytes::{Damage, Result};
use self::compiland::{Body, Compiland, Function, Line};
use self::info::Info;
use self::inlines::Inlined;
use self::layout::Layout;
use self::msf::Msf;
use self::publics::Publics;
use self::types::Types;
use crate::{Chain, Name, demangle};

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
        let layout = Layout::read(&self.msf)?;
        let query = |(index, &offset)| {
            let at = layout.locate(offset)?;
            let piece = layout.piece(at)?;
            Some(Query { compiland: piece.compiland, at, floor: piece.extent.start, index })
        };
        let mut queries: Vec<_> = offsets.iter().enumerate().filter_map(query).collect();
        queries.sort_unstable_by_key(|query| (query.compiland, query.at));
        let (publics, types, strings) = Default::default();
        let reader = Reader { msf: &self.msf, layout, publics, types, strings };
        let groups = queries.par_chunk_by(|a, b| a.compiland == b.compiland);
        let found: Vec<_> = groups.map(|group| each(group, reader.in_compiland(group))).collect();
        let mut chains = vec![Ok(Chain::new()); offsets.len()];
        for (query, chain) in queries.iter().zip(found.into_iter().flatten()) {
            chains[query.index] = chain;
        }
        Ok(chains)
    }
}

/// One address to name.
struct Query {
    compiland: Option<u16>,
    at: Address,
    /// Its function cannot start before this.
    floor: Address,
    /// The position among the offsets that were asked for.
    index: usize,
}

/// Gives the damage that stopped a whole group of `queries` to each of them.
fn each(queries: &[Query], chains: Result<Vec<Result<Chain>>>) -> Vec<Result<Chain>> {
    chains.unwrap_or_else(|damage| vec![Err(damage); queries.len()])
}

fn once<T>(cell: &OnceLock<Result<T>>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(read).as_ref().map_err(|&damage| damage)
}

/// The tables that all object files share, each read when it is first needed.
struct Reader<'a> {
    msf: &'a Msf,
    layout: Layout,
    publics: OnceLock<Result<Publics>>,
    types: OnceLock<Result<Types>>,
    strings: OnceLock<Result<Vec<u8>>>,
}

impl Reader<'_> {
    fn in_compiland(&self, queries: &[Query]) -> Result<Vec<Result<Chain>>> {
        let listed = queries[0].compiland.and_then(|n| self.layout.compilands.get(usize::from(n)));
        let stream;
        let compiland = match listed {
            Some(sizes) => {
                stream = self.msf.stream(sizes.stream)?;
                Compiland::read(&stream, sizes)?
            }
            None => Compiland::default(),
        };
        let mut chains = Vec::with_capacity(queries.len());
        let mut rest = queries;
        while let Some(first) = rest.first() {
            let group;
            match compiland.function_before(first.at) {
                Some(function) if function.extent.contains(&first.at) => {
                    let start = |query: &Query| {
                        compiland.function_before(query.at).map(|function| function.extent.start)
                    };
                    let inside = rest.iter().take_while(|query| {
                        query.at < function.extent.end
                            && start(query) == Some(function.extent.start)
                    });
                    (group, rest) = rest.split_at(inside.count());
                    chains.extend(each(group, self.in_function(&compiland, function, group)));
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
        queries: &[Query],
    ) -> Result<Vec<Result<Chain>>> {
        let (name, records) = match function.body {
            Body::Main { mut name, records } => (Some(name.text()?), records),
            Body::Separated(parent) => (self.starting_at(compiland, parent)?, Bytes::default()),
        };
        let offsets = queries.iter().map(|query| (query.at - function.extent.start) as u32);
        let inlined = inlines::chains(compiland, records, &offsets.collect::<Vec<_>>())?;
        let chain = |(query, inlined): (&Query, Vec<_>)| {
            self.chain(compiland, query.at, name.clone(), &inlined)
        };
        Ok(queries.iter().zip(inlined).map(chain).collect())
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
        Ok(publics.find(at, floor)?.map(|name| match self.layout.is_ngen {
            true => demangle::managed(&name).into(),
            false => demangle::native(&name, self.layout.is_x86),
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
        chain.push(self.placed(compiland, function, compiland.line(at)?)?);
        for call in inlined {
            let types = once(&self.types, || Types::read(self.msf))?;
            let Some(function) = types.function(self.msf, call.id)? else { break };
            chain.push(self.placed(compiland, function, call.line)?);
        }
        Ok(chain)
    }

    fn placed(&self, compiland: &Compiland, function: String, line: Option<Line>) -> Result<Name> {
        let Some(line) = line else { return Ok(function.into()) };
        let strings = once(&self.strings, || self.read_strings())?;
        let mut name = Bytes(strings).at(12)?.at(compiland.file_name(line)?)?;
        // A name can be empty, but another follows it.
        if name.0.starts_with(&[0; 8]) {
            return Err(ZEROED);
        }
        let file = name.text()?;
        let line = if line.is_hidden() { 0 } else { line.number };
        Ok(Name { function, file, line })
    }

    fn read_strings(&self) -> Result<Vec<u8>> {
        let stream = Info::read(self.msf)?.strings_stream;
        self.msf.stream(stream.ok_or(Damage("it has lines but no file names"))?)
    }
}

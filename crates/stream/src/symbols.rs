//! The chunks that name frames, which follow the events or samples.

use stackpipe_model::{FrameId, Symbol, Tables, TextId, Texts};

use crate::checked::Checked;
use crate::generated as wire;
use crate::ids::{IdMap, Ids};

/// Each chunk has its own strings, so that its bytes do not depend on who named the frames.
pub(crate) fn encode(frames: &[FrameId], tables: &Tables) -> wire::Symbols {
    let mut texts = Texts::default();
    let mut symbol = |symbol: &Symbol| {
        let function = texts.intern(&tables.texts[symbol.function]).0;
        let file = texts.intern(&tables.texts[symbol.file]).0;
        wire::Symbol { function, file, line: symbol.line }
    };
    let named = |frame: &FrameId| wire::FrameSymbols {
        frame: frame.0,
        symbols: tables.symbols[frame].iter().map(&mut symbol).collect(),
    };
    let frames = frames.iter().map(named).collect();
    wire::Symbols {
        texts: (1..texts.count() as u32).map(|id| texts[TextId(id)].into()).collect(),
        frames,
    }
}

pub(crate) fn decode(chunk: wire::Symbols, ids: &Ids, tables: &mut Tables) -> Checked<()> {
    let mut texts = IdMap::<TextId>::default();
    texts.0.extend(chunk.texts.iter().map(|text| tables.texts.intern(text)));
    let symbol = |it: wire::Symbol| {
        Ok(Symbol { function: texts.get(it.function)?, file: texts.get(it.file)?, line: it.line })
    };
    for named in chunk.frames {
        tables.symbols.insert(
            ids.frames.get(named.frame)?,
            named.symbols.into_iter().map(symbol).collect::<Checked<_>>()?,
        );
    }
    Ok(())
}

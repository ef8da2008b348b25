//! The last chunks of a segment: symbols and the ledger.

use stackpipe_model::{FrameId, Ledger, Note, Reason, Symbol, Tables, TextId, Texts};

use crate::dictionary::{IdMap, Ids};
use crate::{Checked, generated as wire};

/// Each chunk has its own strings, so that its bytes do not depend on who named the frames.
pub(crate) fn encode_symbols(frames: &[FrameId], tables: &Tables) -> wire::Symbols {
    let mut texts = Texts::default();
    let mut symbol = |symbol: &Symbol| {
        let [function, file] =
            [symbol.function, symbol.file].map(|text| texts.intern(&tables.texts[text]).0);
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

pub(crate) fn decode_symbols(chunk: wire::Symbols, ids: &Ids, tables: &mut Tables) -> Checked<()> {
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

pub(crate) fn encode_end(ledger: Ledger) -> wire::End {
    wire::End {
        status: if ledger.unread.is_empty() { 0 } else { 3 },
        dropped: ledger
            .dropped
            .into_iter()
            .map(|(name, count)| wire::NamedCount { name: name.name(), count })
            .collect(),
        unread: ledger.unread.iter().map(Note::to_string).collect(),
        warnings: ledger.warnings.iter().map(Note::to_string).collect(),
        if_empty: ledger.if_empty.iter().map(Note::to_string).collect(),
    }
}

pub(crate) fn decode_end(end: wire::End, ledger: &mut Ledger) {
    if end.status != 0 && end.unread.is_empty() {
        ledger.unread(format!("the tool that wrote the stream ended with status {}", end.status));
    }
    end.dropped
        .iter()
        .for_each(|dropped| ledger.drop_weight(Reason::named(&dropped.name), dropped.count));
    ledger.unread.extend(end.unread.into_iter().map(Note::from));
    ledger.warnings.extend(end.warnings.into_iter().map(Note::from));
    ledger.if_empty.extend(end.if_empty.into_iter().map(Note::from));
}

//! The XPRESS "plain LZ77" decompression of MS-XCA.

use stackpipe_fields::Cursor;

/// Copies are made in steps of this size, and may overshoot by less than one.
const STEP: usize = 32;

/// Expands `input` to `size` bytes in `space`. Damaged or cut input gives fewer.
pub(crate) fn expand<'a>(input: &[u8], size: usize, space: &'a mut Vec<u8>) -> &'a [u8] {
    space.resize(space.len().max(size + STEP), 0);
    let mut written = 0;
    fill(Cursor(input), &mut space[..size + STEP], size, &mut written);
    &space[..written.min(size)]
}

#[inline]
fn fill(mut input: Cursor, out: &mut [u8], size: usize, written: &mut usize) -> Option<()> {
    let mut spare_nibble = None;
    while *written < size {
        // The flags are used from the top down; a last set bit marks where they run out.
        let mut flags = u64::from(input.u32()?) << 32 | 1 << 31;
        while *written < size {
            let literals = flags.leading_zeros() as usize;
            match input.0.first_chunk::<STEP>() {
                Some(step) => out[*written..][..STEP].copy_from_slice(step),
                None => out[*written..][..input.0.len()].copy_from_slice(input.0),
            }
            *written += literals.min(input.0.len());
            input.bytes(literals)?;
            flags <<= literals + 1;
            if flags == 0 || *written >= size {
                break;
            }
            let token = usize::from(input.u16()?);
            let length = match_length(token & 7, &mut input, &mut spare_nibble)?;
            let from =
                written.checked_sub((token >> 3) + 1).filter(|_| length <= size - *written)?;
            repeat(out, from, *written, length);
            *written += length;
        }
    }
    Some(())
}

#[inline]
fn match_length(
    mut length: usize,
    input: &mut Cursor,
    spare_nibble: &mut Option<u8>,
) -> Option<usize> {
    if length == 7 {
        let nibble = match spare_nibble.take() {
            Some(nibble) => nibble,
            None => {
                let byte = input.u8()?;
                *spare_nibble = Some(byte >> 4);
                byte & 15
            }
        };
        length += usize::from(nibble);
        if nibble == 15 {
            length = match input.u8()? {
                255 => match input.u16()? {
                    0 => input.u32()? as usize,
                    long => long.into(),
                },
                byte => length + usize::from(byte),
            };
        }
    }
    length.checked_add(3)
}

/// Copies `length` bytes from `from` to `to`, which may overlap: the bytes between then repeat.
#[inline]
fn repeat(out: &mut [u8], from: usize, mut to: usize, length: usize) {
    let end = to + length;
    let mut period = to - from;
    while to < end {
        out.copy_within(to - period..to - period + STEP, to);
        if period >= STEP {
            to += STEP;
        } else {
            // Only one period of that step was right, which doubles what can be copied next.
            to += period;
            period *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: [u8; 13] = [0xff, 0xff, 0xff, 0x1f, b'a', b'b', b'c', 0x17, 0, 0x0f, 0xff, 0x26, 1];

    #[test]
    fn a_long_match_overlaps_its_own_output() {
        assert_eq!(expand(&ABC, 300, &mut Vec::new()), b"abc".repeat(100));
    }

    #[test]
    fn a_length_can_take_four_bytes() {
        let input = [&ABC[..11], &[0, 0], &70_000u32.to_le_bytes()].concat();
        let size = 3 + 70_003;
        assert_eq!(expand(&input, size, &mut Vec::new()), &b"abc".repeat(size)[..size]);
    }

    #[test]
    fn cut_or_wrong_input_gives_what_came_before() {
        assert_eq!(expand(&ABC[..6], 300, &mut Vec::new()), b"ab");
        assert_eq!(expand(&ABC[..10], 300, &mut Vec::new()), b"abc");
        assert_eq!(expand(&ABC, 299, &mut Vec::new()), b"abc");
        assert_eq!(expand(&[0, 0, 0, 0x80, 0, 0], 10, &mut Vec::new()), b"");
    }
}

//! Lists that grow to hold an entry for each id.

/// The entry of `items` for an id, which is made if it is new.
#[inline]
pub fn entry<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

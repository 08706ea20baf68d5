//! The layout of a variable, and the names of its parts in C or in Fortran.

/// The layout of a type.
#[derive(Clone, Debug)]
pub enum Shape {
    /// A value of so many bytes, with no parts.
    Scalar(u64),
    /// An array, or the target of a pointer.
    Array {
        /// The dimension whose elements are neighbours comes first. There is at least one.
        dimensions: Vec<Dimension>,
        /// The layout of each element.
        element: Box<Shape>,
    },
    /// A structure, a class or a derived type.
    Structure {
        /// The size.
        bytes: u64,
        /// The name, the offset and the layout of each member. A base class has no name.
        members: Vec<(String, u64, Shape)>,
    },
}

/// One dimension of an array.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    /// The first index.
    pub lower_bound: i64,
    /// How many indices there are, if that is known.
    pub extent: Option<u64>,
    /// The bytes from one index to the next, which is not zero.
    pub stride: u64,
}

impl Shape {
    /// Whether the type has elements or members.
    pub fn has_parts(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    /// The size in bytes, if it is known.
    pub fn bytes(&self) -> Option<u64> {
        match self {
            Self::Scalar(bytes) | Self::Structure { bytes, .. } => Some(*bytes),
            Self::Array { dimensions, .. } => {
                dimensions.last().and_then(|it| it.stride.checked_mul(it.extent?))
            }
        }
    }
}

/// A variable of the host's, or the data that it points to.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name, which may go through members and pointers, as `grid->cells` does.
    pub name: String,
    /// The address of the first byte.
    pub address: u64,
    /// The layout.
    pub shape: Shape,
    /// Whether indices and members are written as in Fortran.
    pub is_fortran: bool,
}

impl Variable {
    /// The name and the address of the smallest part that holds `address`, such as `cells[3].x`. For an address beyond
    /// an array, the index is out of range.
    pub fn element(&self, address: u64) -> (String, u64) {
        let part = self.smallest_part(address, 1, false);
        (part.name, part.address)
    }

    /// The list item of a `map` clause that has the `size` bytes at `address`, such as `a[2:10]` or `a(3:12)`.
    pub fn section(&self, address: u64, size: u64) -> String {
        let Self { name, address: start, shape, .. } = self.smallest_part(address, size, true);
        let Shape::Array { dimensions, .. } = &shape else { return name };
        let Some(last) = dimensions.last().filter(|_| (address, Some(size)) != (start, shape.bytes())) else {
            return name;
        };
        let (first, count) = (last.index(address.wrapping_sub(start) as i64), size.div_ceil(last.stride));
        match self.is_fortran {
            true => format!(
                "{name}({}{first}:{})",
                ":,".repeat(dimensions.len() - 1),
                first.wrapping_add(count as i64 - 1)
            ),
            false => format!("{name}[{first}:{count}]"),
        }
    }

    /// The smallest part that has all the `size` bytes at `address`. If `stops_at_match`, it is instead the largest part
    /// that has exactly those bytes, if there is one.
    fn smallest_part(&self, address: u64, size: u64, stops_at_match: bool) -> Self {
        let mut part = self.clone();
        while !(stops_at_match && (part.address, part.shape.bytes()) == (address, Some(size)))
            && let Some(inner) = part.part_at(address)
            && inner
                .shape
                .bytes()
                .is_some_and(|bytes| address.wrapping_sub(inner.address).saturating_add(size) <= bytes)
        {
            part = inner;
        }
        part
    }

    /// The element or the member that holds `address`.
    fn part_at(&self, address: u64) -> Option<Self> {
        let mut offset = address.wrapping_sub(self.address) as i64;
        let (suffix, shape) = match &self.shape {
            Shape::Scalar(_) => return None,
            Shape::Array { dimensions, element } => {
                let mut indices = Vec::new();
                for dimension in dimensions.iter().rev() {
                    indices.push(dimension.index(offset).to_string());
                    offset = offset.rem_euclid(dimension.stride as i64);
                }
                if self.is_fortran {
                    indices.reverse();
                }
                let (open, between, close) = if self.is_fortran { ("(", ",", ")") } else { ("[", "][", "]") };
                (format!("{open}{}{close}", indices.join(between)), &**element)
            }
            Shape::Structure { members, .. } => {
                let holds = |it: &&(String, u64, Shape)| {
                    (offset as u64).checked_sub(it.1).zip(it.2.bytes()).is_some_and(|(at, bytes)| at < bytes)
                };
                let (name, start, shape) = members.iter().find(holds)?;
                offset -= *start as i64;
                let separator = if name.is_empty() {
                    ""
                } else if self.is_fortran {
                    "%"
                } else {
                    "."
                };
                (format!("{separator}{name}"), shape)
            }
        };
        let (name, address) = (format!("{}{suffix}", self.name), address.wrapping_sub(offset as u64));
        Some(Self { name, address, shape: shape.clone(), is_fortran: self.is_fortran })
    }
}

impl Dimension {
    /// The index that has the byte at `offset`.
    fn index(self, offset: i64) -> i64 {
        self.lower_bound.wrapping_add(offset.div_euclid(self.stride as i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An array at address 1000 of 4 by 3 points, each of which has two doubles.
    fn grid(is_fortran: bool) -> Variable {
        let members = vec![("x".into(), 0, Shape::Scalar(8)), ("y".into(), 8, Shape::Scalar(8))];
        let dimension =
            |extent, stride| Dimension { lower_bound: is_fortran.into(), extent: Some(extent), stride };
        let (dimensions, element) =
            (vec![dimension(4, 16), dimension(3, 64)], Shape::Structure { bytes: 16, members });
        let shape = Shape::Array { dimensions, element: Box::new(element) };
        Variable { name: "g".into(), address: 1000, shape, is_fortran }
    }

    #[test]
    fn elements_are_named_in_each_language_even_out_of_range() {
        assert_eq!(grid(false).element(1000 + 64 + 32 + 11), ("g[1][2].y".into(), 1104));
        assert_eq!(grid(true).element(1000 + 64 + 32 + 11), ("g(3,2)%y".into(), 1104));
        assert_eq!(grid(false).element(1000 + 192).0, "g[3][0].x");
        assert_eq!(grid(false).element(1000 - 8).0, "g[-1][3].y");
    }

    #[test]
    fn sections_are_written_as_in_a_map_clause() {
        assert_eq!(grid(false).section(1000, 192), "g");
        assert_eq!(grid(false).section(1064, 128), "g[1:2]");
        assert_eq!(grid(true).section(1064, 128), "g(:,2:3)");
        assert_eq!(grid(false).section(1016, 16), "g[0][1]");
    }
}

//! Triangular systems. Build scripts run this unoptimised, where slice patterns are several times faster than iterators.

/// Over the length of the shorter.
pub fn dot(mut left: &[f64], mut right: &[f64]) -> f64 {
    let mut sum = 0.0;
    while let ([a, b, c, d, e, f, g, h, more_left @ ..], [s, t, u, v, w, x, y, z, more_right @ ..]) = (left, right) {
        sum += (*a * *s + *b * *t + (*c * *u + *d * *v)) + (*e * *w + *f * *x + (*g * *y + *h * *z));
        (left, right) = (more_left, more_right);
    }
    while let ([a, more_left @ ..], [s, more_right @ ..]) = (left, right) {
        sum += *a * *s;
        (left, right) = (more_left, more_right);
    }
    sum
}

/// The lower triangle `L` of a positive definite matrix `L·Lᵀ`, which grows by rows.
#[derive(Default)]
pub struct Cholesky {
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    /// `solved` is the new row of the matrix, left of the diagonal, after [`Self::solve`].
    pub fn push(&mut self, mut solved: Vec<f64>, diagonal: f64) {
        let rest = diagonal - dot(&solved, &solved);
        solved.push(rest.max(1e-9).sqrt());
        self.rows.push(solved);
    }

    /// Entry `at` of `L⁻¹·vector`, from that entry of the vector and all earlier ones of the result.
    pub fn solve_entry(&self, entry: f64, earlier: &[f64]) -> f64 {
        let row = self.rows[earlier.len()].as_slice();
        (entry - dot(row, earlier)) / row[earlier.len()]
    }

    /// Replaces `vector` with `L⁻¹·vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        let (mut rows, mut at) = (self.rows.as_slice(), 0);
        while let [row, later @ ..] = rows {
            let row = row.as_slice();
            // With a zero in its own place, the whole row can be used.
            let entry = vector[at];
            vector[at] = 0.0;
            vector[at] = (entry - dot(row, vector)) / row[at];
            (rows, at) = (later, at + 1);
        }
    }

    /// The columns of `L⁻¹`, each from its last entry up to the diagonal. Their dot products are the matrix's inverse.
    pub fn inverse_columns(&self) -> Vec<Vec<f64>> {
        let column = |first: usize| {
            let mut column = vec![0.0; self.rows.len() - first];
            let (entries, mut rows, mut at) = (column.as_mut_slice(), &self.rows[first..], 0);
            while let [row, later @ ..] = rows {
                let (_, row) = row.split_at(first);
                entries[at] = (if at == 0 { 1.0 } else { 0.0 } - dot(row, entries)) / row[at];
                (rows, at) = (later, at + 1);
            }
            column.reverse();
            column
        };
        (0..self.rows.len()).map(column).collect()
    }

    /// Replaces `vector` with `L⁻ᵀ·vector`.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        for (at, row) in self.rows.iter().enumerate().rev() {
            let (row, mut earlier) = (row.as_slice(), 0);
            vector[at] /= row[at];
            while earlier < at {
                vector[earlier] -= row[earlier] * vector[at];
                earlier += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solving_and_inverting_undo_the_matrix() {
        let entry = |row: usize, column: usize| 0.5_f64.powi(row.abs_diff(column) as i32);
        let (size, mut factor) = (19, Cholesky::default());
        for row in 0..size {
            let mut left: Vec<_> = (0..row).map(|column| entry(row, column)).collect();
            factor.solve(&mut left);
            factor.push(left, 1.0);
        }
        let wanted: Vec<_> = (0..size).map(|at| (at as f64).sin()).collect();
        let product: Vec<f64> = (0..size).map(|row| (0..size).map(|at| entry(row, at) * wanted[at]).sum()).collect();

        let (mut solved, columns) = (product.clone(), factor.inverse_columns());
        factor.solve(&mut solved);
        factor.solve_transposed(&mut solved);
        for row in 0..size {
            let inverted: f64 = (0..size).map(|at| dot(&columns[row], &columns[at]) * product[at]).sum();
            assert!((solved[row] - wanted[row]).abs() < 1e-9 && (inverted - wanted[row]).abs() < 1e-9);
        }
    }
}

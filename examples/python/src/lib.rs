//! A Python module whose functions take NumPy arrays and hand them to tuned kernels.

mod kernels;

#[pyo3::pymodule]
mod fast_arrays {
    use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::kernels;

    #[pyfunction]
    fn distances<'py>(x: PyReadonlyArray2<'py, f32>, y: PyReadonlyArray2<f32>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        if x.shape()[1] != y.shape()[1] {
            return Err(PyValueError::new_err("x and y must have as many columns"));
        }
        let out = PyArray2::zeros(x.py(), [x.shape()[0], y.shape()[0]], false);
        kernels::distances(x.as_array(), y.as_array(), out.readwrite().as_array_mut());
        Ok(out)
    }

    #[pyfunction]
    fn softmax(x: PyReadonlyArray2<'_, f32>) -> PyResult<Bound<'_, PyArray2<f32>>> {
        if !x.is_c_contiguous() {
            return Err(PyValueError::new_err("the rows of x must be contiguous; pass numpy.ascontiguousarray(x)"));
        }
        let out = PyArray2::zeros(x.py(), x.dims(), false);
        kernels::softmax(x.shape()[1].max(1), x.as_slice()?, out.readwrite().as_slice_mut()?);
        Ok(out)
    }

    #[pyfunction]
    fn histogram(bytes: PyReadonlyArray1<'_, u8>) -> PyResult<Bound<'_, PyArray1<u64>>> {
        Ok(PyArray1::from_vec(bytes.py(), kernels::histogram(bytes.as_slice()?)))
    }
}

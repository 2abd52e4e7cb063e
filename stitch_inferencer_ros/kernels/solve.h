/* Small linear systems. */
#include "kernels.h"

/* Gauss-Jordan on a positive definite matrix. Its right-hand side is a last column, which becomes the solution. */
INLINE void solve(int size, double system[size][size + 1]) {
    for (int pivot = 0; pivot < size; pivot++) {
        const double scale = 1 / system[pivot][pivot];
        for (int j = 0; j <= size; j++) system[pivot][j] *= scale;
        for (int i = 0; i < size; i++) {
            const double factor = i == pivot ? 0 : system[i][pivot];
            for (int j = 0; j <= size; j++) system[i][j] -= factor * system[pivot][j];
        }
    }
}

! Faults in Fortran's arrays. The marks are those of names.c.
program names
  implicit none
  real(8), allocatable :: unset(:), doubled(:), part(:)
  integer :: last
  allocate (unset(-4:495), doubled(500), part(100))
  unset = 2
  part = 0
  last = 31 + command_argument_count()
  ! GCC's runtime copies these small arrays and their descriptors in one transfer.
  !$omp target data map(alloc: unset) map(from: doubled)
  !$omp target
  doubled(1) = 2*unset(0) ! BUG uninitialized-read: `unset(0)`; `!$omp target update to(unset)`
  !$omp end target
  !$omp end target data
  !$omp target map(part(21:30))
  part(last) = 1 ! BUG out-of-bounds: `part(31)`; `map(tofrom: part(21:30))`; first and last index
  !$omp end target
end program

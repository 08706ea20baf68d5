! List-directed output from several threads at once keeps each line whole.
program output
  implicit none
  integer :: i, lines

  lines = 0
  !$omp target parallel do reduction(+: lines) map(lines)
  do i = 1, 3
    print *, 'device ', 'says 100%', -i, 2.5d0, 0.25, i == 2
    lines = lines + 1
  end do
  call check(lines == 3, 'lines')
  call finish()
contains
  include 'check.inc'
end program

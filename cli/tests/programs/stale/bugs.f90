! Each subroutine lacks a copy. The marks are those of bugs.c.
module model
  implicit none
  real(8) :: gravity = 9.8d0
  !$omp declare target(gravity)
contains
  subroutine no_update()
    real(8), allocatable :: heat(:, :), flux(:)
    integer :: i
    allocate (heat(4, 0:49), flux(50))
    heat = 1
    !$omp target data map(to: heat) map(from: flux)
    heat(2, 7) = 3 ! WRITE heat
    !$omp target teams distribute parallel do
    do i = 1, 50
      flux(i) = 2*heat(2, i - 1) ! READ heat: `heat(2,7)`; `!$omp target update to(heat)`
    end do
    !$omp end target data
    print *, flux(1)
  end subroutine

  subroutine not_copied_back(part, n)
    integer, intent(in) :: n
    integer, intent(inout) :: part(n)
    integer :: i
    !$omp target teams distribute parallel do map(to: part(11:30))
    do i = 11, 30
      part(i) = i ! WRITE part
    end do
    print *, part(10)
    print *, part(12) ! READ part: (12)`, which is 4 bytes into; `map(tofrom: ; (11:30))` on that directive
  end subroutine

  subroutine whole_arrays()
    real, allocatable :: printed(:), summed(:), assigned(:)
    real :: first
    allocate (printed(4), summed(40), assigned(40))
    printed = 0
    summed = 0
    assigned = 0
    !$omp target data map(to: printed, summed, assigned)
    assigned = summed + 1 ! WRITE assigned
    !$omp target map(from: first)
    first = 2*assigned(5) ! READ assigned: `assigned(5)`
    printed(3) = 1 ! WRITE printed
    summed(40) = 1 ! WRITE summed
    !$omp end target
    !$omp end target data
    print *, printed ! READ printed: `printed(3)`
    print *, first + sum(summed) ! READ summed: `summed(40)`
  end subroutine

  subroutine declared()
    real(8) :: weight
    gravity = 1.6d0 ! WRITE gravity
    !$omp target map(from: weight)
    weight = 70*gravity ! READ gravity: `declare target` variable `gravity`
    !$omp end target
    print *, weight
  end subroutine
end module

program bugs
  use model
  implicit none
  integer :: numbers(40)
  numbers = 0
  call no_update()
  call not_copied_back(numbers, size(numbers))
  call whole_arrays()
  call declared()
end program

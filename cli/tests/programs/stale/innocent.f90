! In each subroutine the two copies of some data differ, but nothing uses the older value.
module solver
  implicit none
  type settings
    integer :: steps
    real(8) :: weights(4)
  end type
  real(8), allocatable :: field(:, :)
contains
  subroutine relax(grid, n, options)
    integer, intent(in) :: n
    real(8), intent(inout) :: grid(:, :)
    type(settings), intent(in) :: options
    real(8) :: work(n, n)
    integer :: i, j
    work = 0
    !$omp target teams distribute parallel do collapse(2) map(to: work, options)
    do j = 1, n
      do i = 1, n
        work(i, j) = options%weights(2)*grid(i, j)
        grid(i, j) = work(i, j) + 1
      end do
    end do
  end subroutine

  subroutine steps_with_updates()
    type(settings) :: options
    integer :: step
    allocate (field(12, 12))
    field = 0
    options = settings(3, 2)
    !$omp target enter data map(to: field)
    do step = 1, options%steps
      call relax(field, 12, options)
      !$omp target update from(field(:, 2:2))
      field(:, 2) = field(:, 2) + 1
      !$omp target update to(field(:, 2:2))
    end do
    !$omp target exit data map(from: field)
    if (nint(field(1, 1)) /= 7 .or. any(nint(field(:, 2)) /= 14)) error stop
    deallocate (field)
  end subroutine

  subroutine scratch_is_allocated_again()
    integer, allocatable :: scratch(:)
    integer :: round
    do round = 1, 3
      allocate (scratch(500), source=0)
      if (sum(scratch) /= 0) error stop
      !$omp target map(to: scratch)
      scratch(7) = round
      !$omp end target
      if (round == 2) then
        scratch = 0
        if (maxval(scratch) /= 0) error stop
      end if
      deallocate (scratch)
    end do
  end subroutine
end module

program innocent
  use solver
  implicit none
  call steps_with_updates()
  call scratch_is_allocated_again()
  print '(a)', 'ok'
end program

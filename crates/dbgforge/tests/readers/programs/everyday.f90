! Arrays and strings whose extent is known only at run time.
module shapes
  implicit none
  type grid
    integer :: id
    real(8), allocatable :: cells(:)
  end type
  type pair
    integer :: first, second
  end type
  type, extends(pair) :: triple
    integer :: third
  end type
  integer, allocatable :: shared(:)
  interface
    subroutine stop_here() bind(c, name="stop")
    end subroutine
  end interface
contains
  subroutine look(assumed, section, backwards, plane, label)
    integer, intent(in) :: assumed(:), section(:), backwards(:), plane(:, :)
    character(len=*), intent(in) :: label
    real, allocatable :: list(:), unset(:), empty(:)
    integer, allocatable :: matrix(:, :)
    integer, pointer :: alias(:)
    integer, target :: store(4)
    character(len=:), allocatable :: deferred
    type(grid) :: holder
    class(pair), allocatable :: mixed(:)
    allocate(list(-1:1), empty(0))
    list = [1.5, 2.5, 3.5]
    matrix = reshape([11, 21, 12, 22, 13, 23], [2, 3])
    store = [5, 6, 7, 8]
    alias => store(2:4:2)
    deferred = "later"
    holder%cells = [0.25d0, 0.75d0]
    allocate(mixed, source=[triple(1, 2, 3), triple(4, 5, 6)])
    shared = [9, 10]
    call stop_here()
    shared(1) = assumed(1) + section(1) + backwards(1) + plane(1, 1) + len(label)
    if (allocated(unset)) shared(2) = 0
  end subroutine
end module

program everyday
  use shapes
  integer :: numbers(6) = [1, 2, 3, 4, 5, 6], table(3, 3) = reshape([1, 2, 3, 4, 5, 6, 7, 8, 9], [3, 3])
  call look(numbers, numbers(2:6:2), numbers(3:1:-1), table(2:3, 2:3), "a label")
end program

! >>> g
! >>> .frame 1
! ??? assumed = { shape=(6) }
! ??? assumed[5] = 6
! ??? section[2] = 6
! ??? backwards[0] = 3
! ??? backwards[2] = 1
! ??? plane = { shape=(2, 2) }
! ??? plane[1] = 6
! ??? plane[2] = 8
! ??? label = "a label"
! ??? deferred = "later"
! ??? list[0] = 1.500000
! ??? unset = not allocated
! ??? empty = { shape=(0) }
! ??? matrix[4] = 13
! ??? alias[1] = 8
! ??? holder.cells[1] = 0.750000
! ??? shapes::shared[1] = 10
! ??? mixed._data[1].second = 5

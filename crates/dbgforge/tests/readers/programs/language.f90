! Fortran's arrays are indexed as C's: from zero, with the dimensions reversed.
module physics
  implicit none
  type particle
    integer :: id
    real(8) :: mass
  end type
  integer :: steps = 12
  real :: table(-1:1) = [1.5, 2.5, 3.5]
  interface
    subroutine stop_here() bind(c, name="stop")
    end subroutine
  end interface
contains
  subroutine advance(count, values)
    integer, intent(in) :: count
    real(8), intent(in) :: values(count)
    integer :: matrix(2, 3)
    complex(8) :: wave
    logical :: ready
    character(len=5) :: label
    type(particle) :: body
    real, allocatable :: dynamic(:)
    matrix = reshape([11, 21, 12, 22, 13, 23], [2, 3])
    wave = (1.0d0, -2.0d0)
    ready = .true.
    label = "hello"
    body = particle(7, 0.5d0)
    allocate(dynamic(3))
    call stop_here(); steps = steps + count ! @@advance
  end subroutine
end module

program simulate
  use physics
  call advance(2, [0.25d0, 0.75d0]); steps = 0 ! @@program
end program
! >>> g
! >>> kn
! === app!physics::advance+... @ @advance@]
! === app!simulate+... @ @program@]
! >>> .frame 1
! ??? count = 2
! ??? values[1] = 0.750000
! >>> dx matrix
! === [Type: int [3][2]]
! ??? matrix[2][0] = 13
! ??? wave = (1.000000, -2.000000)
! ??? ready = true
! ??? label = "hello"
! ??? body.mass = 0.500000
! ??? physics::steps = 12
! ??? physics::table[0] = 1.500000
! >>> dv dynamic
! === dynamic = { shape=(3) }

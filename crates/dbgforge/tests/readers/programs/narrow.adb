--  Numbers that are stored in fewer bits than their base type has.
procedure Narrow is
   procedure Stop;
   pragma Import (C, Stop, "stop");
   type Rec is record
      Up     : Integer range 0 .. 200;
      Down   : Integer range -100 .. 100;
      Small  : Integer range 0 .. 7;
      Biased : Integer range 100 .. 107;
   end record;
   for Rec use record
      Up     at 0 range 0 .. 7;
      Down   at 1 range 0 .. 7;
      Small  at 2 range 0 .. 2;
      Biased at 2 range 3 .. 5;
   end record;
   type Bits is array (1 .. 8) of Boolean with Pack;
   type Kind is (Whole, Real, Ratio);
   type Number (K : Kind := Whole) is record
      case K is
         when Whole        => I : Integer;
         when Real | Ratio => F : Float;
      end case;
   end record;
   N : Number := (Real, 1.5);
   R : Rec := (200, -5, 6, 103);
   B : Bits := (others => True);
begin
   Stop;
   R.Up := 1;
   N := (Whole, 1);
   B (1) := False;
end Narrow;

--  >>> g
--  >>> .frame 1
--  >>> dx r
--  === up : 0xc8
--  === down : -5
--  === small : 0x6
--  !!! biased
--  >>> dx b
--  !!! [0]
--  ??? n.f = 1.500000

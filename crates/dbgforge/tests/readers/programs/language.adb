--  Ada gets names, lines and plain types.
procedure Language is
   procedure Stop;
   pragma Import (C, Stop, "stop");
   type Color is (Red, Green);
   type Small is range -100 .. 100;
   type Point is record
      X : Integer;
      Y : Long_Float;
   end record;
   type Row is array (1 .. 3) of Integer;

   procedure Show (Count : Integer) is
      Shade  : Color := Green;
      Level  : Small := -5;
      Place  : Point := (3, 1.5);
      Values : Row := (7, 8, 9);
   begin
      Stop; Level := 0; -- @@show
   end Show;
begin
   Show (4); Show (5); -- @@main
end Language;
-- >>> g
-- >>> kn
-- === app!language__show+... @ @show@]
-- === app!language+... @ @main@]
-- >>> .frame 1
-- ??? count = 4
-- ??? shade = ...green
-- ??? level = -5
-- ??? place.y = 1.500000
-- ??? values[2] = 9

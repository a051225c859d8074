cbuffer Camera : register(b0) { float4x4 view; };
struct Corner { float4 place : SV_Position; float2 uv : TEXCOORD0; };

Corner main(float3 place : POSITION, uint index : SV_VertexID)
{
    Corner corner;
    corner.place = mul(view, float4(place, 1));
    corner.uv = float2(index & 1, index >> 1);
    return corner;
}
